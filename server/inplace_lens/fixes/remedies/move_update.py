"""The update waits until after the last backward that needs the old values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.limit_backward import limit_to_next_step
from inplace_lens.fixes.remedies.training import (
    backward_calls,
    only_steps,
    optimizers_after,
    optimizers_in,
    steps_before_its_backward,
)
from inplace_lens.fixes.scene import Meeting, Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import (
    brief,
    called_name,
    calls_in,
    is_in_place_name,
    simple_statements,
    spelled,
    targets_of,
)
from inplace_lens.fixes.syntax.flow import following, may_leave, neighbours, preceding, used

_WAITS = "Code between the two places now sees the values from before the update."


def propose(scene: Scene) -> Iterator[Draft]:
    is_update = scene.finding.kind is Kind.STALE_GRAPH or scene.updates_parameter
    for meeting in scene.meetings(scene.finding.cause, scene.finding.backward):
        if not _can_wait(scene, meeting):
            continue
        document, moved = meeting.document, _with_companions(meeting)
        groups = neighbours(document.block(meeting.first), moved)
        later = [statement for statement in following(document, meeting.second) if backward_calls(statement)]
        what = brief(meeting.first) if isinstance(meeting.first, ast.Expr) else "the update"
        # An optimizer that already has its gradients must not be given those of the other loss as well.
        limit = limit_to_next_step(scene) if only_steps(document, meeting.first) and not later else None
        for anchor in [meeting.second, *later[-1:]]:
            crossed = [s for s in following(document, meeting.first) if s.lineno <= anchor.lineno and s not in moved]
            # Past a `continue` the update would be left out.
            if any(may_leave(document, statement) for statement in crossed):
                continue
            last = meeting.inner if anchor is meeting.second else document.statement(backward_calls(anchor)[-1])
            title = f"Move {what} after the backward on {document.line_name(last)}"
            changes = [change for group in groups for change in editing.move_after(document, group, anchor)]
            move = partial(Draft, "move-update", depends_on_branch=_branch_that_matters(meeting, crossed, last))
            if steps_before_its_backward(document, meeting.first) and not optimizers_after(document, meeting.second):
                caveat = "The step now uses the gradients of this iteration, not those of the one before."
                yield move(title, changes, Fit.BEST, caveat=caveat, intent=Intent.CHANGES)
                continue
            if _comes_too_late(meeting):
                caveat = "The step now also uses the gradients of this backward."
                may_clear = any(calls_in(other, "zero_grad") for other in meeting.between if other not in moved)
                is_guess = may_clear or not _continues_backward(meeting.second)
                fit = Fit.GOOD if is_guess else Fit.BEST
                yield move(title, changes, fit, caveat=caveat, intent=Intent.COMPLETES, guess=is_guess)
                continue
            if limit is not None:
                both = f"{title}, and limit that with `inputs=`"
                yield move(both, [*changes, limit], Fit.BEST, caveat=_WAITS, intent=Intent.REARRANGES)
            fit = Fit.BEST if is_update and limit is None and not _repeats_backward(meeting) else Fit.FALLBACK
            caveat = "The update now also uses the gradients of this backward." if limit else _WAITS
            yield move(title, changes, fit, caveat=caveat, intent=Intent.REARRANGES)


def _can_wait(scene: Scene, meeting: Meeting) -> bool:
    """The statement is only an update: the loss is not computed from anything that it assigns."""
    update = meeting.first
    if isinstance(update, ast.Expr) and scene.cause is not None and update is not scene.cause.statement:
        return True
    is_bare_write = scene.write is not None and scene.write.statement is update
    if backward_calls(update) or (is_bare_write and scene.finding.kind is Kind.SAVED_OVERWRITTEN):
        return False
    return not meeting.first_feeds_second


def _branch_that_matters(meeting: Meeting, crossed: list[ast.stmt], last: ast.stmt) -> str:
    """The line of an `if` that changes the gradients which the moved step gets, and that a short run may never take."""
    document = meeting.document
    for branch in (node for statement in crossed for node in ast.walk(statement) if isinstance(node, ast.If)):
        is_own = document.within(last, branch) or document.within(meeting.inner, branch)
        if not is_own and (backward_calls(branch) or calls_in(branch, "zero_grad")):
            return document.line_name(branch)
    return ""


def _repeats_backward(meeting: Meeting) -> bool:
    """The same loss has had a backward before the update, so the second is meant for the updated weights."""
    earlier = [call for statement in preceding(meeting.document, meeting.first) for call in backward_calls(statement)]
    return any(spelled(one.func) == spelled(other.func) for one in earlier for other in backward_calls(meeting.second))


def _comes_too_late(meeting: Meeting) -> bool:
    """No step follows the backward and nothing reads what it computes, so it can only be meant for the step before."""
    document, backward = meeting.document, meeting.second
    rest = [later for outer in document.surroundings(backward) for later in following(document, outer)]
    is_read = any(".grad" in spelled(later) and not backward_calls(later) for later in rest)
    is_stepped = any(optimizers_in(document, statement) for statement in [backward, *rest])
    return only_steps(document, meeting.first) and bool(backward_calls(backward)) and not is_read and not is_stepped


def _continues_backward(statement: ast.stmt) -> bool:
    """`sent.backward(received.grad)` is the second half of a backward through a model that is split in two."""
    arguments = [argument for call in backward_calls(statement) for argument in (*call.args, *call.keywords)]
    return any(name.endswith(".grad") for argument in arguments for name in used(argument))


def _with_companions(meeting: Meeting) -> list[ast.stmt]:
    """A step takes along what belongs after it: its `zero_grad`, its scheduler, the clipping of its weights."""
    document = meeting.document
    stepped = set(map(spelled, optimizers_in(document, meeting.first)))

    def belongs_to_step(statement: ast.stmt) -> bool:
        if backward_calls(statement) or optimizers_in(document, statement):
            return False
        if any(map(targets_of, simple_statements(statement))):
            return False
        if cleared := set(map(spelled, optimizers_in(document, statement, "zero_grad"))):
            return cleared <= stepped
        is_scheduler = bool(calls_in(statement, "step")) and "sched" in spelled(statement).lower()
        return is_scheduler or _writes_weights(statement)

    return [meeting.first, *filter(belongs_to_step, meeting.between if stepped else ())]


def _writes_weights(statement: ast.stmt) -> bool:
    is_over_parameters = any(isinstance(n, ast.For) and calls_in(n.iter, "parameters") for n in ast.walk(statement))
    writes = any(is_in_place_name(called_name(call)) for call in calls_in(statement))
    return is_over_parameters and writes and ".grad" not in spelled(statement)
