"""The ways in which source spells an in-place write."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from inplace_lens.fixes.syntax.document import Document, Placed
from inplace_lens.fixes.syntax.expressions import (
    base_of,
    called_name,
    is_constant,
    is_data,
    is_in_place_name,
    keyword,
    receiver,
    view_chain,
)

_COLLECTIVES = frozenset({"all_reduce", "reduce", "broadcast"})


class Form(Enum):
    OPERATOR = auto()  # x += y, x[i] += y
    ITEM = auto()  # x[i] = y
    DATA = auto()  # x.data = y
    METHOD = auto()  # x.add_(y)
    FUNCTION = auto()  # torch.relu_(x), dist.all_reduce(x)
    OUT = auto()  # torch.add(a, b, out=x)
    FLAG = auto()  # F.relu(x, inplace=True)
    MODULE = auto()  # self.relu(x), where the module was built with inplace=True


@dataclass(frozen=True)
class WriteSite:
    document: Document
    form: Form
    node: Placed
    # What is written, as the source spells it: `x.data[i]`.
    target: ast.expr

    @property
    def statement(self) -> ast.stmt:
        return self.document.statement(self.node)

    @property
    def base(self) -> ast.expr:
        """The tensor behind the target: `x`."""
        return base_of(self.target)

    @property
    def data(self) -> ast.Attribute | None:
        """The `.data` through which the write goes. One inside an index does not count."""
        return next((n for n in view_chain(self.target) if isinstance(n, ast.Attribute) and is_data(n)), None)


def find_write(document: Document, nodes: Sequence[Placed], operation: str | None) -> WriteSite | None:
    """The first of `nodes` that writes. The name of the operation decides between several on one line."""
    if operation in ("optimizer.step", "load_state_dict", "backward"):
        return None
    writes = [write for node in nodes if (write := _spelled_write(document, node))]
    named = [write for write in writes if called_name(write.node) == operation]
    if writes:
        return (named or writes)[0]
    calls = [node for node in nodes if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords]
    return WriteSite(document, Form.MODULE, calls[0], calls[0].args[0]) if calls and _has_flag(operation) else None


def inplace_flag(call: ast.Call) -> ast.expr | None:
    """The value given for `inplace`, by name or as the bare `True` of `nn.ReLU(True)`."""
    if named := keyword(call, "inplace"):
        return None if is_constant(named.value, False) else named.value
    if call.args and is_constant(call.args[-1], True) and _has_flag(called_name(call)):
        # The third argument of `F.dropout` is `training`.
        is_training = "dropout" in called_name(call) and len(call.args) == 3
        return None if is_training else call.args[-1]
    return None


def may_set_inplace(call: ast.Call) -> bool:
    """Also where a variable or `**options` stands in the flag's place, as in `F.relu(x, self.inplace)`."""
    name = called_name(call)
    settings = call.args[1:] if name.islower() else call.args
    is_open = keyword(call, None) is not None or not all(isinstance(setting, ast.Constant) for setting in settings)
    return inplace_flag(call) is not None or (is_open and _has_flag(name))


def _has_flag(operation: str | None) -> bool:
    name = (operation or "").lower()
    return any(part in name for part in ("elu", "dropout", "silu", "mish", "hard", "threshold"))


def _spelled_write(document: Document, node: Placed) -> WriteSite | None:
    if isinstance(node, ast.AugAssign):
        return WriteSite(document, Form.OPERATOR, node, node.target)
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        statement = document.statement(node)
        if isinstance(statement, ast.AugAssign):
            return _spelled_write(document, statement)
        if isinstance(node, ast.Subscript) or is_data(node):
            return WriteSite(document, Form.ITEM if isinstance(node, ast.Subscript) else Form.DATA, statement, node)
    if isinstance(node, ast.Assign) and len(node.targets) == 1:
        return _spelled_write(document, node.targets[0])
    return _written_by_call(document, node) if isinstance(node, ast.Call) else None


def _written_by_call(document: Document, call: ast.Call) -> WriteSite | None:
    name, qualified = called_name(call), document.qualified(call.func)
    if (out := keyword(call, "out")) and not is_constant(out.value, None):
        return WriteSite(document, Form.OUT, call, out.value)
    if qualified.startswith("torch.") and call.args:
        if is_in_place_name(name) or (qualified.startswith("torch.distributed") and name in _COLLECTIVES):
            return WriteSite(document, Form.FUNCTION, call, call.args[0])
        if name.islower() and inplace_flag(call) is not None:
            return WriteSite(document, Form.FLAG, call, call.args[0])
    elif is_in_place_name(name) and (target := receiver(call)):
        # In `x.add_(1).mul_(2)` the first write is the one that meets the saved tensor.
        while is_in_place_name(called_name(target)) and isinstance(target, ast.Call) and (inner := receiver(target)):
            call, target = target, inner
        return WriteSite(document, Form.METHOD, call, target)
    return None
