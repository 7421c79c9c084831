"""Whether anyone else can see a tensor. This decides which fixes are safe, so whatever is unknown counts as shared."""

from __future__ import annotations

import ast
import re

from inplace_lens.fixes.syntax.document import Document, Placed
from inplace_lens.fixes.syntax.expressions import (
    METADATA,
    VIEW_ATTRIBUTES,
    VIEW_METHODS,
    assigns,
    called_name,
    calls_in,
    is_in_place_name,
    is_path,
    keyword,
    mentions,
    receiver,
    spelled,
    words,
)
from inplace_lens.fixes.syntax.flow import feeding, preceding, used
from inplace_lens.fixes.syntax.variables import assigned_value, assignments, defined_value
from inplace_lens.fixes.syntax.writes import may_set_inplace

# Functions and methods that write no operand and return new memory. A test checks each against torch.
COMPUTING = words(
    "abs add addmm amax amin argmax argmin bmm cat clamp clone cos cosh cross_entropy cumsum div dot elu erf exp "
    "expm1 gather gelu index_select leaky_relu linear log log1p log_softmax logsumexp masked_fill matmul maximum mean "
    "minimum mm mse_loss mul neg norm normalize outer pow prod reciprocal relu repeat rsqrt scatter sigmoid silu sin "
    "sinh softmax softplus sqrt square stack std sub sum tan tanh var where"
)
# Tensors have no such methods, so `scaler.normalize(x)` is the user's own.
FUNCTIONS_ONLY = words("cat cross_entropy elu gelu leaky_relu linear mse_loss normalize silu softplus stack")
_FACTORIES = re.compile(r"(new_)?(zeros|ones|empty|full|rand|randn|randint|eye|arange|linspace|tensor)(_like)?")
_COMPUTING_LAYERS = re.compile(
    r"torch\.nn\.(Linear|Conv(Transpose)?\dd|(Batch|Layer|Group)Norm(\dd)?|Sigmoid|Tanh|(Log)?Softmax|Softplus"
    r"|(Leaky)?ReLU|[GS]?ELU|SiLU|GRUCell)"
)
_MIXED_PRECISION = re.compile(r"half|float16|double|float64|autocast|\bamp\b")


def is_private(document: Document, tensor: ast.expr, user: Placed) -> bool:
    """At `user`, nothing but this expression can reach the tensor's memory, apart from autograd."""
    if not isinstance(tensor, ast.Name):
        return is_new(document, tensor, user)
    statement = document.statement(user)
    scope = document.scope(statement)
    source = _dominating_assignment(document, tensor, statement)
    if source is None or len(source.targets) != 1 or not (value := assigned_value(source, tensor)):
        return False
    loops = [loop for loop in document.loops(statement) if not document.within(source, loop)]
    end = document.end(loops[-1] if loops else statement)
    for use in mentions(scope, tensor):
        if document.scope(use) is not scope and not _is_own_variable(document, use):
            return False
        between = document.scope(use) is scope and document.end(source) <= document.start(use) < end
        if between and use is not tensor and not _leaves_no_alias(document, use):
            return False
    return is_new(document, value, source)


def is_new(document: Document, value: ast.expr, user: Placed) -> bool:
    """The expression gives a tensor that nothing else refers to."""
    if computes(document, value):
        return True
    if not isinstance(value, ast.Call):
        return False
    name, inner = called_name(value), receiver(value)
    if _FACTORIES.fullmatch(name) and (document.qualified(value.func) or name.startswith("new_")):
        return keyword(value, "out") is None
    if inner and not isinstance(inner, ast.Name) and (name in VIEW_METHODS or is_in_place_name(name)):
        return not name.startswith("expand") and name != "unfold" and is_new(document, inner, user)
    return False


def computes(document: Document, node: ast.AST | None) -> bool:
    """The operation only reads its operands, and its result shares nothing with them."""
    if isinstance(node, ast.BinOp | ast.Compare):
        return True
    if isinstance(node, ast.UnaryOp):
        return not isinstance(node.op, ast.UAdd)
    if not isinstance(node, ast.Call) or keyword(node, "out") or may_set_inplace(node):
        return False
    if qualified := document.qualified(node.func):
        return qualified.startswith("torch.") and called_name(node) in COMPUTING
    owner = receiver(node)
    if owner is None or spelled(owner) == "self":
        return _is_computing_layer(document, node.func)
    return called_name(node) in COMPUTING - FUNCTIONS_ONLY and not _is_users_method(document, node, owner)


def is_only_read(document: Document, use: ast.expr) -> bool:
    """The value of `use`, or a view of it, goes straight into an operation that `computes`."""
    parent = document.parent(use)
    if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Load):
        return parent.value is not use or is_only_read(document, parent)
    if isinstance(parent, ast.Attribute):
        call = document.parent(parent)
        if parent.attr in METADATA or parent.attr in ("item", "backward"):
            return True
        if parent.attr in VIEW_ATTRIBUTES:
            return isinstance(parent.ctx, ast.Load) and is_only_read(document, parent)
        if not isinstance(call, ast.Call) or call.func is not parent:
            return False
        return is_only_read(document, call) if parent.attr in VIEW_METHODS else computes(document, call)
    if isinstance(parent, ast.List | ast.Tuple):
        call = document.parent(parent)
        return called_name(call) in ("cat", "stack") and computes(document, call)
    if isinstance(parent, ast.AugAssign):
        return parent.value is use
    return computes(document, parent) or called_name(parent) == "len"


def follows_computing_layer(document: Document, layer: ast.Call) -> bool:
    """In an `nn.Sequential`, this layer's input is new and goes nowhere else."""
    container = document.parent(layer)
    if not isinstance(container, ast.Call) or document.qualified(container.func) != "torch.nn.Sequential":
        return False
    return layer in container.args[1:] and _builds_computing_layer(
        document, container.args[container.args.index(layer) - 1]
    )


def mixes_precision(document: Document, statement: ast.stmt) -> bool:
    """Then `x + y` can have a wider dtype than the `x` that `x += y` keeps. NumPy's floats are doubles."""
    sources = [*feeding(preceding(document, statement), used(statement)), statement]
    calls = [call for source in sources for call in calls_in(source)]
    from_numpy = any("numpy" in document.qualified(call.func) for call in calls)
    return from_numpy or _MIXED_PRECISION.search(document.source.text) is not None


def _is_users_method(document: Document, call: ast.Call, owner: ast.expr) -> bool:
    """It only has the name of a tensor's method, like `block.relu(x)` or `replay.add(x)`."""
    if called_name(call) in document.method_names:
        return True
    takes_input = called_name(call) in ("norm", "relu", "sigmoid", "tanh", "softmax") and any(
        not isinstance(argument, ast.Constant | ast.UnaryOp) for argument in call.args
    )
    built = defined_value(document, owner) if is_path(owner) else None
    is_object = isinstance(built, ast.Call) and called_name(built)[:1].isupper() and not _makes_tensor(document, built)
    return takes_input or is_object or isinstance(document.parent(call), ast.Expr)


def _makes_tensor(document: Document, constructor: ast.Call) -> bool:
    return document.qualified(constructor.func).endswith(("Tensor", ".Parameter", ".Variable"))


def _leaves_no_alias(document: Document, use: ast.expr) -> bool:
    statement, parent = document.statement(use), document.parent(use)
    if isinstance(statement, ast.AugAssign) and statement.target in (use, parent):
        return True
    if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store):
        return True
    if isinstance(statement, ast.Assign) and statement.targets == [use]:
        return is_new(document, statement.value, statement)
    if isinstance(statement, ast.Expr) and receiver(statement.value) is use:
        return is_in_place_name(called_name(statement.value)) and called_name(statement.value) != "set_"
    return is_only_read(document, use)


def _dominating_assignment(document: Document, name: ast.Name, statement: ast.stmt) -> ast.Assign | None:
    """The last plain assignment that every path to `statement` goes through."""
    for outer in document.surroundings(statement):
        block = document.block(outer)
        for earlier in reversed(block[: block.index(outer)]):
            if isinstance(earlier, ast.Assign) and assigns(earlier, name):
                return earlier
    return None


def _is_own_variable(document: Document, use: ast.expr) -> bool:
    """The name belongs to the inner function that mentions it."""
    scope = document.scope(use)
    if any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(scope)):
        return False
    is_parameter = any(isinstance(node, ast.arg) and node.arg == spelled(use) for node in ast.walk(scope))
    return is_parameter or bool(assignments(document, scope, use))


def _is_computing_layer(document: Document, layer: ast.expr) -> bool:
    home = document.enclosing(layer, ast.ClassDef) if isinstance(layer, ast.Attribute) else document.tree
    built = [getattr(statement, "value", None) for statement in assignments(document, home or document.tree, layer)]
    return bool(built) and all(_builds_computing_layer(document, value) for value in built)


def _builds_computing_layer(document: Document, value: ast.expr | None) -> bool:
    # A hook can keep a layer's input or output.
    if not isinstance(value, ast.Call) or "_hook(" in document.source.text:
        return False
    return _COMPUTING_LAYERS.fullmatch(document.qualified(value.func)) is not None and not may_set_inplace(value)
