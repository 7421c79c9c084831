"""The shapes of expression that remedies look for."""

from __future__ import annotations

import ast
from collections.abc import Iterator


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each gives a tensor that may share memory with its receiver.
VIEW_METHODS = words(
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze t transpose permute movedim narrow select "
    "diagonal unfold expand expand_as detach contiguous cpu cuda to type type_as float double half long bool"
)
VIEW_ATTRIBUTES = frozenset({"data", "T", "mT"})
# Reading these says nothing about a tensor's values, and makes no alias.
METADATA = frozenset({"shape", "dtype", "device", "ndim", "size", "dim", "numel", "requires_grad"})


def spelled(node: ast.AST) -> str:
    """One spelling for the same expression, however it was formatted."""
    return ast.unparse(node)


def brief(node: ast.AST, limit: int = 40) -> str:
    """The expression in backticks, short enough for a title."""
    text = spelled(node).partition("\n")[0]
    return f"`{text if len(text) <= limit else text[: limit - 1] + '…'}`"


def called_name(node: ast.AST | None) -> str:
    """`relu` for both `F.relu(x)` and `x.relu()`; "" for anything but a call."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")


def last_name(node: ast.expr) -> str:
    """`no_grad` for both `torch.no_grad()` and `torch.no_grad`, as a decorator may be written."""
    return called_name(node) or spelled(node).rpartition(".")[2]


def receiver(node: ast.AST | None) -> ast.expr | None:
    """`x` in `x.method(...)`."""
    return node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def calls_in(node: ast.AST, *names: str) -> list[ast.Call]:
    """In the order of the text; all calls when no name is given."""
    calls = [n for n in ast.walk(node) if isinstance(n, ast.Call) and (not names or called_name(n) in names)]
    return sorted(calls, key=lambda call: (call.lineno, call.col_offset))


def keyword(call: ast.Call, name: str | None) -> ast.keyword | None:
    """The name None stands for `**options`."""
    return next((argument for argument in call.keywords if argument.arg == name), None)


def is_constant(node: ast.AST | None, value: bool | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is value


def is_in_place_name(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__") and name not in ("requires_grad_", "share_memory_")


def is_data(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "data" and spelled(node.value) != "self"


def is_path(node: ast.AST) -> bool:
    """A place that can be read twice and assigned: `x`, `self.x`, `xs[i - 1]`."""
    if isinstance(node, ast.Subscript):
        return is_path(node.value) and all(called_name(call) == "len" for call in calls_in(node.slice))
    return is_path(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def view_chain(node: ast.expr) -> Iterator[ast.expr]:
    """The expression, then each tensor that it is a view of: `x.data[0]`, `x.data`, `x`."""
    while True:
        yield node
        if isinstance(node, ast.Subscript) or is_data(node) or getattr(node, "attr", "") in VIEW_ATTRIBUTES - {"data"}:
            assert isinstance(node, ast.Subscript | ast.Attribute)
            node = node.value
        elif (inner := receiver(node)) and (called_name(node) in VIEW_METHODS or is_in_place_name(called_name(node))):
            node = inner
        else:
            return


def base_of(node: ast.expr) -> ast.expr:
    return list(view_chain(node))[-1]


def terms_of(node: ast.expr) -> list[ast.expr]:
    """The operands of an arithmetic expression, in the order of the text."""
    return [*terms_of(node.left), *terms_of(node.right)] if isinstance(node, ast.BinOp) else [node]


def indices(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_whole_slice(node: ast.expr) -> bool:
    return isinstance(node, ast.Slice) and node.lower is node.upper is node.step is None


def indexed_axis(node: ast.Subscript) -> tuple[int, ast.expr] | None:
    """For a subscript that narrows one axis only, that axis and its index: (1, `t`) for `x[:, t]`."""
    parts = indices(node)
    dots = [i for i, part in enumerate(parts) if isinstance(part, ast.Constant) and part.value is ...]
    narrowing = [i for i, part in enumerate(parts) if i not in dots and not is_whole_slice(part)]
    if len(narrowing) != 1:
        return None
    (axis,) = narrowing
    return axis - len(parts) if dots and dots[0] < axis else axis, parts[axis]


def targets_of(statement: ast.AST) -> list[ast.expr]:
    """What a statement assigns, with tuples taken apart."""
    if isinstance(statement, ast.Assign):
        pending = list(statement.targets)
    elif isinstance(statement, ast.AugAssign | ast.AnnAssign | ast.For | ast.NamedExpr):
        pending = [statement.target]
    else:
        return []
    flat = []
    while pending:
        target = pending.pop(0)
        if isinstance(target, ast.Tuple | ast.List):
            pending[:0] = target.elts
        else:
            flat.append(target.value if isinstance(target, ast.Starred) else target)
    return flat


def simple_statements(statement: ast.stmt) -> list[ast.stmt]:
    """The statement itself, or those at any depth inside a compound one."""
    return [node for node in ast.walk(statement) if isinstance(node, ast.stmt) and not hasattr(node, "body")]


def mentions(node: ast.AST, path: ast.expr) -> list[ast.expr]:
    """Each place inside `node` where the same expression as `path` stands."""
    wanted = spelled(path)
    return [inner for inner in ast.walk(node) if isinstance(inner, type(path)) and spelled(inner) == wanted]


def reads(node: ast.AST, path: ast.expr) -> list[ast.expr]:
    """The mentions that use the value; `x += 1` is one."""
    augmented = [inner.target for inner in ast.walk(node) if isinstance(inner, ast.AugAssign)]
    return [m for m in mentions(node, path) if m in augmented or not isinstance(getattr(m, "ctx", None), ast.Store)]


def assigns(statement: ast.AST, path: ast.expr) -> bool:
    return spelled(path) in map(spelled, targets_of(statement))


def is_zero(value: ast.expr) -> bool:
    if isinstance(value, ast.Constant):
        return value.value == 0
    base = base_of(value)
    if isinstance(base, ast.Call) and called_name(base) in ("tensor", "Tensor", "FloatTensor") and base.args:
        return spelled(base.args[0]).strip("[]") in ("0", "0.0")
    return "zeros" in called_name(base)
