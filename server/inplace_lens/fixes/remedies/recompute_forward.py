"""The forward runs again, or later, so that the backward gets a graph of its own."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.create_graph import wants_second_order
from inplace_lens.fixes.remedies.training import (
    backward_calls,
    is_constant_by_custom,
    only_steps,
    optimizers_after,
    optimizers_in,
    steps_before_its_backward,
    without_retain_graph,
)
from inplace_lens.fixes.scene import Meeting, Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import called_name, calls_in, spelled
from inplace_lens.fixes.syntax.flow import fed_by, feeding, produced, used

_DRAWS = re.compile(r"rand(n|int|perm)?(_like)?|r?sample|normal_?|uniform_?|multinomial|bernoulli_?|next")


def propose(scene: Scene) -> Iterator[Draft]:
    if scene.dodges_check or wants_second_order(scene):
        return
    finding = scene.finding
    meetings = [*scene.meetings(finding.saved, finding.backward), *scene.meetings(finding.origin, finding.backward)]
    for meeting in meetings[:1]:
        updates = [other.first for other in scene.meetings(finding.cause, finding.backward)]
        update = next((statement for statement in meeting.between if statement in updates), None)
        if update is None:
            yield from _in_each_round(scene, meeting)
        elif not steps_before_its_backward(meeting.document, update):
            yield from _after_the_update(scene, meeting, update)


def _after_the_update(scene: Scene, meeting: Meeting, update: ast.stmt) -> Iterator[Draft]:
    document, split = meeting.document, meeting.between.index(update)
    before, after = meeting.between[: split + 1], [*meeting.between[split + 1 :], meeting.second]
    forward = _forward(meeting.first, before[:-1], [*feeding(after[:-1], used(after[-1])), after[-1]])
    if not forward:
        return
    outputs = set().union(*map(produced, forward))
    if produced(update) & outputs:
        return
    is_shared = any(used(statement) & outputs for statement in before if statement not in forward)
    discarded = [s for s in after if isinstance(s, ast.Expr) and spelled(forward[0]).endswith(f" = {spelled(s)}")]
    if discarded and len(forward) == 1:
        changes = [editing.prefix(document, discarded[0], spelled(forward[0]).removesuffix(spelled(discarded[0])))]
    else:
        changes = _place(document, forward, fed_by(after, outputs)[0], keep=is_shared)
    is_freed = scene.finding.kind is Kind.FREED_GRAPH
    same_weights = is_freed and not any(calls_in(s, "step") for s in [*before, *after[:-1]])
    # An update that has had no backward of its own may just as well be what is in the wrong place.
    has_own_backward = any(map(backward_calls, before)) or _calls_backward(scene, update)
    # One optimizer that steps for each of two losses may have been meant to step once, for their sum.
    again = set(map(spelled, optimizers_after(document, meeting.second)))
    steps_twice = only_steps(document, update) and not again.isdisjoint(map(spelled, optimizers_in(document, update)))
    is_guess = not has_own_backward or (steps_twice and not discarded)
    if changes:
        yield Draft(
            "recompute",
            f"Compute {_names(forward)} {'again ' if is_shared else ''}after {document.line_name(update)}",
            [*changes, *(without_retain_graph(scene) if not is_freed else [])],
            Fit.FALLBACK if is_guess else Fit.GOOD,
            caveat="The forward runs twice." if same_weights else "The loss is now that of the updated weights.",
            intent=Intent.REARRANGES if same_weights else Intent.CHANGES,
            guess=is_guess,
        )


def _in_each_round(scene: Scene, meeting: Meeting) -> Iterator[Draft]:
    document = meeting.document
    loops = [loop for loop in document.loops(meeting.inner) if document.within(loop, meeting.second)]
    forward = _forward(meeting.first, meeting.between, loops[0].body) if loops else []
    if not forward:
        return
    outputs = set().union(*map(produced, forward))
    headers = [loop.iter if isinstance(loop, ast.For) else loop.test for loop in loops]
    if outputs & produced(meeting.second) or any(used(header) & outputs for header in headers):
        return
    is_shared = any(used(statement) & outputs for statement in meeting.between if statement not in forward)
    is_shared = is_shared or loops[0] is not meeting.second
    if changes := _place(document, forward, fed_by(loops[0].body, outputs)[0], keep=is_shared):
        yield Draft(
            "recompute",
            f"Compute {_names(forward)} in each round of the loop on {document.line_name(loops[0])}",
            [*changes, *without_retain_graph(scene)],
            caveat="Each round now uses the weights as the round before left them.",
            intent=Intent.FORGETS,
        )


def _forward(first: ast.stmt, later: list[ast.stmt], consumers: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that carry the result of `first` to the consumers, if they can be run a second time."""
    needed = feeding([first, *later], set().union(*map(used, consumers)))
    forward = [statement for statement in [first, *fed_by(later, produced(first))] if statement in needed]
    known: set[str] = set()
    for statement in forward:
        is_plain = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)
        # `x = f(x)` would be applied twice, and an old value is kept precisely because it is old.
        if not is_plain or (produced(statement) & used(statement)) - known:
            return []
        known |= produced(statement)
    # A leaf that is made anew would have lost the `.grad` that it is there to collect.
    makes_leaf = any("requires_grad" in spelled(statement) for statement in forward)
    return [] if first not in forward or makes_leaf or any(map(is_constant_by_custom, known)) else forward


def _place(document: Document, forward: list[ast.stmt], consumer: ast.stmt, keep: bool) -> list[Change]:
    if keep and any(_DRAWS.fullmatch(called_name(call)) for statement in forward for call in calls_in(statement)):
        return []
    removals = [] if keep else [editing.delete(document, [statement]) for statement in forward]
    return [*removals, editing.copy_before(document, forward, consumer)]


def _calls_backward(scene: Scene, update: ast.stmt) -> bool:
    """The update is a call to a helper that runs a backward and then steps."""
    cause = scene.cause
    if cause is None or cause.document.scope(cause.statement) is cause.document.scope(update):
        return False
    return bool(backward_calls(cause.document.scope(cause.statement)))


def _names(forward: list[ast.stmt]) -> str:
    return " and ".join(f"`{name}`" for name in sorted(produced(forward[-1])))
