"""The user's own names for tensors and operations, from the source."""

from __future__ import annotations

import ast
import os
import re

from torch import Tensor

from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.locations import blamed_call, library_calls
from inplace_lens.tracer.explain.syntax import short_text, spot_of, targets_of, unpacked
from inplace_lens.tracer.recording.files import TORCH
from inplace_lens.tracer.recording.routes import is_in_place_name
from inplace_lens.tracer.recording.stacks import Stack
from inplace_lens.tracer.recording.storages import WritingCall

# The parts of torch that write the very tensor that they are given. `clip_grad_norm_` and its like write others.
_WRITE_THEIR_ARGUMENT = tuple(
    os.path.join(TORCH, *path.split("/"))
    for path in ("nn/functional.py", "nn/init.py", "nn/modules/", "autograd/graph.py", *internals.PASSING_FILES)
)


def operation_of(call: WritingCall) -> str:
    """The operation as the user would name it: the library function they called, where that is the well-known one."""
    for code, _ in library_calls(call.stack):
        if code.co_name == "load_state_dict":
            return "load_state_dict"
        if code.co_name == "step" and "optim" in code.co_filename:
            return "optimizer.step"
    return call.operation


def is_direct(stack: Stack) -> bool:
    """Whether the user's line made this call itself, or through a thin wrapper of torch's."""
    calls = library_calls(stack)
    return len(calls) <= 4 and all(code.co_filename.startswith(TORCH) for code, _ in calls)


def written_name(call: WritingCall) -> str | None:
    """The expression that the line writes, if the line shows it."""
    spot = spot_of(blamed_call(call.stack))
    if spot is None or not is_direct(call.stack) or operation_of(call) in ("optimizer.step", "load_state_dict"):
        return None
    if not all(code.co_filename.startswith(_WRITE_THEIR_ARGUMENT) for code, _ in library_calls(call.stack)):
        return None
    if isinstance(spot.node, ast.stmt) or call.whole_statement:
        # Without columns, the name is known only if the statement holds a single write.
        names = {name for node in ast.walk(spot.statement) if (name := _as_name(_written_by(node, None)))}
        own = _as_name(_written_by(spot.statement, None))
        return own or (names.pop() if len(names) == 1 else None)
    return _as_name(_written_by(spot.node, call))


def _as_name(written: ast.expr | None) -> str | None:
    """`x` for `x[:, 0]`, to go with the whole tensor's shape. None for several tensors, as in `out=(a, b)`."""
    while isinstance(written, ast.Subscript) and any(isinstance(part, ast.Slice) for part in unpacked(written.slice)):
        written = written.value
    return None if isinstance(written, (ast.Tuple, ast.List, ast.ListComp)) else short_text(written)


def _written_by(node: ast.AST, call: WritingCall | None) -> ast.expr | None:
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, (ast.Subscript, ast.Attribute)) and isinstance(node.ctx, ast.Store):
        return node.value if isinstance(node, ast.Subscript) or node.attr == "data" else None
    if not isinstance(node, ast.Call):
        return None
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    if "out" in keywords:
        return keywords["out"]
    function = node.func
    if isinstance(function, ast.Attribute) and is_in_place_name(function.attr):
        if ast.unparse(function.value).split(".")[0] not in ("torch", "F", "nn", "init"):
            return _written_by(function.value, None) or function.value
        return node.args[0] if node.args else None
    module_depth = sum(code.co_name == "forward" for code, _ in library_calls(call.stack)) if call else 0
    takes_argument = call is not None and call.operation not in ("embedding", "embedding_bag", "batch_norm", "backward")
    if "inplace" in keywords or (takes_argument and module_depth <= 1 and call and call.occurrence):
        return node.args[0] if node.args else None
    return None


def called_name(stack: Stack) -> str | None:
    """What the user's line calls: "`self.cell` (GRUCell)", or "`a * b`" for an operator."""
    spot = spot_of(blamed_call(stack))
    node = spot.node if spot else None
    text = short_text(node.func if isinstance(node, ast.Call) else node if isinstance(node, ast.expr) else None)
    if text is None:
        return None
    methods = [getattr(code, "co_qualname", "").rpartition(".") for code, _ in library_calls(stack)]
    modules = [owner.lstrip("_") for owner, _, method in methods if method == "forward" and owner]
    if len(modules) > 1:
        return f"{modules[0]}, inside `{text}`,"
    return f"`{text}` ({modules[0]})" if modules else f"`{text}`"


def assigned_name(stack: Stack) -> str | None:
    """The variable that gets the call's result as it is."""
    spot = spot_of(blamed_call(stack))
    if spot is None or getattr(spot.statement, "value", None) is not spot.node or not is_direct(stack):
        return None
    targets = targets_of(spot.statement)
    return short_text(targets[0]) if len(targets) == 1 else None


def mentions(stack: Stack, name: str) -> bool:
    """Whether `name` is itself an operand of the call."""
    spot = spot_of(blamed_call(stack))
    if spot is None or isinstance(spot.node, ast.stmt):
        return False
    operands = list(ast.iter_child_nodes(spot.node))
    if isinstance(spot.node, ast.Call) and isinstance(spot.node.func, ast.Attribute):
        operands.append(spot.node.func.value)
    return any(isinstance(operand, ast.expr) and ast.unparse(operand) == name for operand in operands)


def node_name(node: internals.Node) -> str:
    return re.sub(r"Backward\d*$", "", type(node).__name__) or type(node).__name__


def shape_of(tensor: Tensor) -> tuple[int, ...] | None:
    return None if tensor.is_nested else tuple(int(size) for size in tensor.shape)
