"""`backward(inputs=...)` computes only the gradients of the optimizer that steps next."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import backward_calls, optimizers_after, optimizers_in
from inplace_lens.fixes.scene import Scene, Site
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import called_name, is_path, keyword, receiver, spelled, targets_of
from inplace_lens.fixes.syntax.flow import used
from inplace_lens.fixes.syntax.variables import assignments, defined_value


def propose(scene: Scene) -> Iterator[Draft]:
    change = limit_to_next_step(scene)
    if change is not None and scene.backward is not None and scene.updates_parameter and not _writes_in_forward(scene):
        # Where the stale weights lie between the loss and those it trains, the backward needs them all the same.
        is_likely = scene.finding.operation == "optimizer.step" and scene.finding.origin is not None
        place = scene.backward.document.line_name(scene.backward.statement)
        yield Draft(
            "limit-backward",
            f"Limit the backward on {place} to the parameters that it trains, with `inputs=`",
            [change],
            caveat="Other parameters no longer get a gradient from this loss.",
            fit=Fit.BEST if is_likely else Fit.FALLBACK,
            intent=Intent.REARRANGES,
        )


def _writes_in_forward(scene: Scene) -> bool:
    """The loss's own forward changes the parameter, so that is one of those that the backward trains."""
    meetings = scene.meetings(scene.finding.cause, scene.finding.backward)
    return any(isinstance(each.first, ast.Assign) and each.first_feeds_second for each in meetings)


def limit_to_next_step(scene: Scene) -> Change | None:
    """None where the backward serves the very optimizer that made its graph stale."""
    site = scene.backward
    calls = backward_calls(site.statement) if site else []
    if site is None or len(calls) != 1 or keyword(calls[0], "inputs"):
        return None
    document, optimizers = site.document, optimizers_after(site.document, site.statement)
    if len(optimizers) != 1 or not (is_path(optimizer := optimizers[0]) or isinstance(optimizer, ast.Starred)):
        return None
    if spelled(optimizer) in map(spelled, _guilty_optimizers(scene, site)) and not _varies(site, optimizer):
        return None
    return editing.add_argument(document, calls[0], f"inputs={_parameters_of(document, optimizer)}")


def _guilty_optimizers(scene: Scene, backward: Site) -> list[ast.expr]:
    if (cause := scene.cause) is None:
        return []
    document = cause.document
    apart = [
        outer for outer in document.surroundings(cause.statement) if not document.within(backward.statement, outer)
    ]
    return optimizers_in(document, apart[-1]) if apart else []


def _varies(backward: Site, optimizer: ast.expr) -> bool:
    """One line steps a different optimizer in each round of a loop."""
    counters = {spelled(target) for loop in backward.document.loops(backward.statement) for target in targets_of(loop)}
    return bool(counters & used(optimizer))


def _parameters_of(document: Document, optimizer: ast.expr) -> str:
    if isinstance(optimizer, ast.Starred):
        return _trained_by("optimizer", f"for optimizer in {spelled(optimizer.value)} ")
    built = defined_value(document, optimizer)
    given = built.args[0] if isinstance(built, ast.Call) and built.args else None
    owner = receiver(given)
    if given is not None and owner is not None and called_name(given) == "parameters" and is_path(owner):
        is_visible = document.scope(given) in (document.tree, document.scope(optimizer)) or "self" in used(owner)
        # `inputs` refuses a frozen parameter.
        if is_visible and len(assignments(document, document.scope(given), owner)) <= 1 and not _freezes(document):
            return f"list({spelled(given)})"
    return _trained_by(spelled(optimizer))


def _trained_by(optimizer: str, outer_loop: str = "") -> str:
    return f'[p {outer_loop}for group in {optimizer}.param_groups for p in group["params"] if p.requires_grad]'


def _freezes(document: Document) -> bool:
    return "requires_grad" in document.source.text
