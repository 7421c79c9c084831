"""What the loss is computed from moves out of `no_grad`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.grad_mode import GradMode, grad_mode_at
from inplace_lens.fixes.remedies.training import is_constant_by_custom
from inplace_lens.fixes.scene import Scene, Site
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Function, last_line
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import spelled
from inplace_lens.fixes.syntax.flow import fed_by, produced

_MOST_SPLITS = 4


def propose(scene: Scene) -> Iterator[Draft]:
    mode = grad_mode_at(scene.cause)
    if scene.cause is not None and spelled(scene.cause.statement).endswith("set_grad_enabled(False)"):
        yield from _for_one_function(scene.cause)
    elif mode is not None and isinstance(mode.owner, ast.With):
        yield from _out_of_block(mode, mode.owner)
    elif mode is not None:
        removal = editing.delete_lines(mode.document, mode.node.lineno, last_line(mode.node))
        yield _draft(f"Remove `@{mode.name}` from `{getattr(mode.owner, 'name', '')}`", [removal], Fit.GOOD)


def _out_of_block(mode: GradMode, block: ast.With) -> Iterator[Draft]:
    document, body = mode.document, block.body
    if len(block.items) > 1:
        return
    computing = [i for i, statement in enumerate(body) if not isinstance(statement, ast.Expr)]
    # A statement that uses an earlier one's result would still get it without a graph, so try the others first.
    starts = sorted((i for i in computing if i), key=lambda i: (_depends_on_earlier(body, i), -i))
    # A target stays where it is, unless the block holds nothing else.
    targets = [i for i in computing if any(map(is_constant_by_custom, produced(body[i])))]
    targets = [] if targets == computing else targets
    for start in [i for i in starts if all(i > target for target in targets)][:_MOST_SPLITS]:
        what = document.line_name(body[start]) + ("" if start == len(body) - 1 else " and what follows")
        fit = Fit.GOOD if _depends_on_earlier(body, start) else Fit.BEST
        yield _draft(f"Move {what} out of `{mode.name}`", [editing.dedent(document, body[start:], block)], fit)
    ends = [i + 1 for i in computing if i + 1 < len(body) and all(i < target for target in targets)]
    for end in ends[:_MOST_SPLITS]:
        what = document.line_name(body[end - 1]) + ("" if end == 1 else " and what precedes it")
        changes = [editing.copy_before(document, body[:end], block), editing.delete(document, body[:end])]
        yield _draft(f"Move {what} out of `{mode.name}`", changes, Fit.FALLBACK)
    if targets and targets[0] > 0 and targets[-1] < len(body) - 1:
        last = targets[-1] + 1
        changes = [
            editing.copy_before(document, body[: targets[0]], block),
            editing.delete(document, body[: targets[0]]),
        ]
        yield _draft(
            f"Keep only the target under `{mode.name}`",
            [*changes, editing.dedent(document, body[last:], block)],
            Fit.GOOD,
        )
    if not targets:
        yield _draft(f"Remove the `{mode.name}` block", editing.unwrap(document, block), Fit.GOOD)


def _depends_on_earlier(body: list[ast.stmt], position: int) -> bool:
    assigned = set().union(*(produced(s) for s in body[:position] if not isinstance(s, ast.Expr)))
    return bool(fed_by(body[position : position + 1], assigned))


def _for_one_function(site: Site) -> Iterator[Draft]:
    """`set_grad_enabled(False)` outlasts the function that calls it; a decorator does not."""
    document, function = site.document, site.document.scope(site.statement)
    if isinstance(function, Function) and site.statement in function.body[:-1]:
        changes = [
            editing.decorate(document, function, f"{TORCH}.no_grad()"),
            editing.delete(document, [site.statement]),
        ]
        yield _draft(f"Turn gradients off only within `{function.name}`", changes, Fit.BEST)


def _draft(title: str, changes: list[Change], fit: Fit) -> Draft:
    caveat = "These statements now build a graph."
    return Draft("leave-no-grad", title, changes, fit, caveat=caveat, intent=Intent.CHANGES)
