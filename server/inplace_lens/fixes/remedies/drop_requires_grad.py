"""A buffer that is filled with results needs no `requires_grad=True`: the results bring their graphs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import (
    base_of,
    brief,
    called_name,
    calls_in,
    is_constant,
    is_path,
    keyword,
    reads,
    receiver,
)
from inplace_lens.fixes.syntax.variables import defined_value


def propose(scene: Scene) -> Iterator[Draft]:
    write = scene.write
    if write is None or not is_path(write.base):
        return
    document, leaf = write.document, write.base
    value = defined_value(document, leaf)
    if value is not None and is_path(base_of(value)):  # the write goes through a view
        leaf = base_of(value)
        value = defined_value(document, leaf)
    if value is None or is_trained(document, leaf) or (change := _without_flag(document, value)) is None:
        return
    title = f"Drop `requires_grad=True` from {brief(leaf)}"
    yield Draft(
        "drop-requires-grad", title, [change], Fit.BEST, caveat=f"{brief(leaf)} itself no longer gets a gradient."
    )


def _without_flag(document: Document, value: ast.expr) -> Change | None:
    if calls_in(value, "Parameter"):
        return None
    for call in calls_in(value):
        if (flag := keyword(call, "requires_grad")) and is_constant(flag.value, True):
            return editing.switch_off(document, call, flag)
        if called_name(call) == "requires_grad_" and (tensor := receiver(call)):
            return editing.keep_only(document, call, tensor)
    return None


def is_trained(document: Document, leaf: ast.expr) -> bool:
    """Its gradient is read, or it is listed for an optimizer or for `autograd.grad`."""
    for use in reads(document.tree, leaf):
        call = document.enclosing(use, ast.Call)
        is_listed = call is not None and document.qualified(call.func).startswith(
            ("torch.optim", "torch.autograd.grad")
        )
        if is_listed or getattr(document.parent(use), "attr", "") == "grad":
            return True
    return False
