"""A value that a loss only reads, such as a target or a precomputed feature, loses its graph."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.backward_after_loop import summing_loop
from inplace_lens.fixes.remedies.carrying import find_carrier
from inplace_lens.fixes.remedies.training import backward_calls, is_constant_by_custom, without_retain_graph
from inplace_lens.fixes.scene import Meeting, Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import brief, calls_in, spelled, targets_of
from inplace_lens.fixes.syntax.flow import fed_by, feeding, preceding, produced, used


def propose(scene: Scene) -> Iterator[Draft]:
    if scene.dodges_check or summing_loop(scene) is not None:
        return
    for meeting in list(scene.meetings(scene.finding.saved, scene.finding.backward))[:1]:
        document = meeting.document
        earlier = preceding(document, meeting.inner)
        forward = [meeting.first, *fed_by(earlier[earlier.index(meeting.first) + 1 :], produced(meeting.first))]
        path = [statement for statement in feeding(earlier, used(meeting.inner)) if statement in forward]
        other = _other_backward(scene, meeting)
        shared = feeding(preceding(document, other), used(other)) if other else []
        named = [s for s in path if s not in shared and any(map(is_constant_by_custom, produced(s)))]
        for statement in named[:1]:
            yield from _cut_statement(scene, document, statement)
        if other is not None and not named:
            yield from _cut_one_loss(meeting, other, forward)
    # For a lookup with `max_norm` the origin is the layer's constructor, which carries no graph.
    if scene.origin is not None and scene.finding.operation != "embedding" and find_carrier(scene) is None:
        yield from _cut_statement(scene, scene.origin.document, scene.origin.statement)


def _cut_statement(scene: Scene, document: Document, statement: ast.stmt) -> Iterator[Draft]:
    if not isinstance(statement, ast.Assign | ast.Return) or statement.value is None:
        return
    targets = targets_of(statement)
    if any(
        spelled(call.func) in (f"{spelled(target)}.backward" for target in targets)
        for call in backward_calls(document.scope(statement))
    ):
        return  # the loss itself
    if isinstance(statement.value, ast.BinOp | ast.Name):
        changes = editing.call_method(document, statement.value, "detach()")
    else:
        changes = [editing.wrap(document, [statement], f"with {TORCH}.no_grad():")]
    what = brief(targets[0] if targets else statement.value)
    is_customary = any(map(is_constant_by_custom, produced(statement)))
    yield _draft(f"Treat {what} as a constant", [*changes, *without_retain_graph(scene)], is_customary)


def _cut_one_loss(meeting: Meeting, other: ast.stmt, forward: list[ast.stmt]) -> Iterator[Draft]:
    """Two losses share a graph, and one of them may not be meant to train it: `D(fake.detach())`."""
    document = meeting.document
    paths = [[*feeding(preceding(document, end), used(end)), end] for end in (other, meeting.inner)]
    shared = {name for statement in forward if all(statement in path for path in paths) for name in produced(statement)}
    between = [s for s in preceding(document, meeting.inner) if document.start(s) > document.start(other)]
    # With no step between them, two heads on one trunk are one model, and both train it.
    takes_turns = any(calls_in(statement, "step") for statement in between)
    for path, rival in (paths, paths[::-1]):
        uses = [
            node
            for statement in path
            if statement not in rival
            for node in ast.walk(statement)
            if isinstance(node, ast.Name)
            and node.id in shared
            and isinstance(node.ctx, ast.Load)
            and getattr(document.parent(node), "attr", None) not in ("backward", "grad")
        ]
        if uses and (takes_turns or any(isinstance(document.parent(use), ast.BinOp | ast.UnaryOp) for use in uses)):
            changes = [change for use in uses for change in editing.call_method(document, use, "detach()")]
            title = f"Detach {brief(uses[0])} for the backward on {document.line_name(path[-1])}"
            yield _draft(title, changes, is_constant_by_custom(uses[0].id))


def _other_backward(scene: Scene, meeting: Meeting) -> ast.stmt | None:
    """The backward that went through the same forward earlier in the step."""
    if scene.finding.kind is Kind.FREED_GRAPH:
        earlier = [other.first for other in scene.meetings(scene.finding.cause, scene.finding.backward)]
        return next((statement for statement in meeting.between if statement in earlier), None)
    return next((statement for statement in meeting.between if backward_calls(statement)), None)


def _draft(title: str, changes: list[Change], is_customary: bool) -> Draft:
    return Draft(
        "detach-constant",
        title,
        changes,
        Fit.BEST if is_customary else Fit.GOOD,
        caveat="What computed this value no longer gets a gradient through it.",
        intent=Intent.CUTS,
        guess=not is_customary,
    )
