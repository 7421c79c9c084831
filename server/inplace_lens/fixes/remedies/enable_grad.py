"""A closure, or a function with a backward of its own, gets gradients inside code that has none."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.grad_mode import grad_mode_at
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Function
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import brief, calls_in
from inplace_lens.fixes.syntax.variables import parameters


def propose(scene: Scene) -> Iterator[Draft]:
    mode = grad_mode_at(scene.cause)
    if mode is None or mode.name == "inference_mode":
        return
    document, trail = mode.document, scene.trail(scene.finding.backward)
    given = parameters(document.scope(mode.owner.body[0]))
    closures = [
        call
        for call in calls_in(mode.owner, *given)
        if given and isinstance(call.func, ast.Name) and not call.args and not call.keywords
    ]
    if closures:
        statements = dict.fromkeys(document.statement(call) for call in closures)
        changes = [editing.wrap(document, [statement], f"with {TORCH}.enable_grad():") for statement in statements]
        yield _draft(f"Call {brief(closures[0].func)} under `torch.enable_grad()`", changes)
    elif any(site.document is document and document.within(site.statement, mode.owner) for site in trail[1:]):
        inner, function = trail[0].document, trail[0].document.scope(trail[0].statement)
        if isinstance(function, Function):
            change = editing.decorate(inner, function, f"{TORCH}.enable_grad()")
            yield _draft(f"Run `{function.name}` under `torch.enable_grad()`", [change])


def _draft(title: str, changes: list[Change]) -> Draft:
    return Draft("enable-grad", title, changes, Fit.BEST, caveat="This call now builds a graph.", intent=Intent.CHANGES)
