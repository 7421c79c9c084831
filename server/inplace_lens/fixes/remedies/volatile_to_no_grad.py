"""The removed `volatile=True` becomes `torch.no_grad()` around what is computed from the tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import backward_calls
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import calls_in, is_constant, keyword, spelled
from inplace_lens.fixes.syntax.flow import following, neighbours, produced, used

_HEADER = f"with {TORCH}.no_grad():"


def propose(scene: Scene) -> Iterator[Draft]:
    site = scene.cause
    if site is None or hasattr(site.statement, "body"):
        return
    document, statement = site.document, site.statement
    flags = [(call, flag) for call in calls_in(statement) if (flag := keyword(call, "volatile"))]
    if flags and all(is_constant(flag.value, True) for _, flag in flags):
        changes, names = [editing.remove_argument(document, call, flag) for call, flag in flags], produced(statement)
        # In `model(Variable(x, volatile=True))` the statement itself does the computing.
        if any(isinstance(document.parent(call), ast.Call) for call, _ in flags):
            changes.append(editing.wrap_line(document, statement, _HEADER))
    elif tensor := _flagged(statement, True):
        changes, names = [editing.delete(document, [statement])], {tensor}
    else:
        return
    blocks = _blocks(document, following(document, statement), names)
    if blocks is not None:
        title = "Replace `volatile` with `torch.no_grad()`"
        caveat = "What is computed from the tensor no longer has a graph, as `volatile` once ensured."
        yield Draft("volatile-to-no-grad", title, [*changes, *blocks], Fit.BEST, caveat=caveat, intent=Intent.CHANGES)


def _blocks(document: Document, statements: list[ast.stmt], names: set[str]) -> list[Change] | None:
    """Follows the flag as old torch spread it, up to `x.volatile = False`. None if it reaches a backward."""
    changes, affected = [], []
    for statement in statements:
        if tensor := _flagged(statement, False):
            names.discard(tensor)
            changes.append(editing.delete(document, [statement]))
        elif used(statement) & names and "volatile" not in spelled(statement):
            if backward_calls(statement):
                return None
            affected.append(statement)
            # `Variable(x.data)` was the other way to stop the flag.
            names = names - produced(statement) if ".data)" in spelled(statement) else names | produced(statement)
    return changes + [editing.wrap(document, group, _HEADER) for group in neighbours(statements, affected)]


def _flagged(statement: ast.stmt, value: bool) -> str | None:
    """`x` for the statement `x.volatile = value`."""
    tensor, found, _ = spelled(statement).partition(f".volatile = {value}")
    return tensor if found and isinstance(statement, ast.Assign) else None
