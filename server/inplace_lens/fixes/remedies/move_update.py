"""The update waits until after the last backward that needs the old values."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.limit_backward import limit_to_next_step
from inplace_lens.fixes.remedies.training import (
    backward_calls,
    optimizers_after,
    stepped_optimizer,
    steps_before_its_backward,
)
from inplace_lens.fixes.scene import Meeting, Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import brief, called_name, spelled
from inplace_lens.fixes.syntax.flow import feeding, following, preceding, used

_WAITS = "Code between the two places now sees the values from before the update."


def propose(scene: Scene) -> Iterator[Draft]:
    is_update = scene.finding.kind is Kind.STALE_GRAPH or scene.updates_parameter
    for meeting in scene.meetings(scene.finding.cause, scene.finding.backward):
        if not _can_wait(scene, meeting):
            continue
        document, moved = meeting.document, _with_companions(meeting)
        later = [statement for statement in following(document, meeting.second) if backward_calls(statement)]
        what = brief(meeting.first) if isinstance(meeting.first, ast.Expr) else "the update"
        # An optimizer that already has its gradients must not be given those of the other loss as well.
        limit = limit_to_next_step(scene) if stepped_optimizer(meeting.first) and not later else None
        for anchor in [meeting.second, *later[-1:]]:
            title = f"Move {what} after the backward on {document.line_name(anchor)}"
            changes = editing.move_after(document, moved, anchor)
            if steps_before_its_backward(document, meeting.first) and not optimizers_after(document, meeting.second):
                caveat = "The step now uses the gradients of this iteration, not those of the one before."
                yield Draft("move-update", title, changes, Fit.BEST, caveat=caveat, intent=Intent.CHANGES)
                continue
            if limit is not None:
                both = f"{title}, and limit that with `inputs=`"
                yield Draft("move-update", both, [*changes, limit], Fit.BEST, caveat=_WAITS, intent=Intent.REARRANGES)
            fit = Fit.BEST if is_update and limit is None and not _repeats_backward(meeting) else Fit.FALLBACK
            caveat = "The update now also uses the gradients of this backward." if limit else _WAITS
            yield Draft("move-update", title, changes, fit, caveat=caveat, intent=Intent.REARRANGES)


def _can_wait(scene: Scene, meeting: Meeting) -> bool:
    """The statement is only an update: the loss is not computed from anything that it assigns."""
    update = meeting.first
    if isinstance(update, ast.Expr) and scene.cause is not None and update is not scene.cause.statement:
        return True
    is_bare_write = scene.write is not None and scene.write.statement is update
    if backward_calls(update) or (is_bare_write and scene.finding.kind is Kind.SAVED_OVERWRITTEN):
        return False
    return update not in feeding([update, *meeting.between], used(meeting.second))


def _repeats_backward(meeting: Meeting) -> bool:
    """The same loss has had a backward before the update, so the second is meant for the updated weights."""
    earlier = [call for statement in preceding(meeting.document, meeting.first) for call in backward_calls(statement)]
    return any(spelled(one.func) == spelled(other.func) for one in earlier for other in backward_calls(meeting.second))


def _with_companions(meeting: Meeting) -> list[ast.stmt]:
    """A step takes along what belongs after it: its `zero_grad`, its scheduler."""
    optimizer, moved = stepped_optimizer(meeting.first), [meeting.first]
    for statement in meeting.between if optimizer else ():
        call = statement.value if isinstance(statement, ast.Expr) else None
        is_scheduler = called_name(call) == "step" and stepped_optimizer(statement) is None
        if not is_scheduler and not (optimizer and spelled(statement).startswith(f"{spelled(optimizer)}.zero_grad")):
            break
        moved.append(statement)
    return moved
