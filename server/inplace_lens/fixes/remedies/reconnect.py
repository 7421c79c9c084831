"""The `detach()`, `.data`, `.item()` or `float()` that cut the loss from its graph goes."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import backward_calls, is_constant_by_custom
from inplace_lens.fixes.scene import Scene, Site
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import (
    brief,
    called_name,
    calls_in,
    is_data,
    is_path,
    receiver,
    spelled,
    terms_of,
)
from inplace_lens.fixes.syntax.flow import fed_by, feeding, following, produced, used
from inplace_lens.fixes.syntax.variables import defined_value


def propose(scene: Scene) -> Iterator[Draft]:
    site = scene.cause
    if site is None or hasattr(site.statement, "body") or calls_in(site.statement, "numpy", "tolist"):
        return
    document = site.document
    cuts = [(node, inner) for node in ast.walk(site.statement) if isinstance(node, ast.expr) and (inner := uncut(node))]
    # A target is detached on purpose.
    unmeant = [(node, inner) for node, inner in cuts if not is_constant_by_custom(spelled(inner))]
    is_meant = not unmeant or any(map(is_constant_by_custom, produced(site.statement)))
    for node, inner in sorted(unmeant or cuts, key=lambda cut: cut[0] not in site.nodes[:1]):
        # `log.append(loss.detach_())` wants a value without a graph, and never meant to cut `loss` itself.
        wants_copy = called_name(node) == "detach_" and not isinstance(document.parent(node), ast.Expr)
        if wants_copy:
            copy = f"{document.text(inner)}.detach()"
            title = f"Use `detach()`, which leaves {brief(inner)} its graph"
            caveat = "Gradients now pass through the original."
            yield Draft(
                "reconnect",
                title,
                [editing.replace(document, node, copy)],
                Fit.BEST,
                caveat=caveat,
                intent=Intent.CHANGES,
            )
        yield Draft(
            "reconnect",
            f"Keep the graph: use {brief(inner)} for {brief(node)}",
            [editing.keep_only(document, node, inner)],
            Fit.GOOD,
            caveat="Gradients now pass through this value.",
            intent=Intent.CHANGES,
            guess=is_meant or wants_copy or _meets_another_cut(site),
        )


def _meets_another_cut(site: Site) -> bool:
    """The value is summed with one that has been cut too, so mending this one alone would train half of the loss."""
    document, names = site.document, produced(site.statement)
    later = fed_by(following(document, site.statement), names)
    # What is only logged does not count.
    backwards = [statement for statement in later if backward_calls(statement)]
    users = [site.statement, *backwards, *feeding(later, set().union(*map(used, backwards)))]
    sums = [n for user in users for n in ast.walk(user) if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Add)]
    terms = [term for total in sums for term in terms_of(total) if not is_constant_by_custom(spelled(term))]
    values = [defined_value(document, term) if is_path(term) else term for term in terms]
    return any(value and uncut(value) and not document.within(value, site.statement) for value in values)


def uncut(node: ast.expr) -> ast.expr | None:
    """`x` for `x.detach()`, `x.data`, `x.item()` and `float(x)`."""
    if isinstance(node, ast.Attribute) and is_data(node):
        return node.value if isinstance(node.ctx, ast.Load) else None
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "float":
        return node.args[0] if node.args and not isinstance(node.args[0], ast.Constant) else None
    return receiver(node) if called_name(node) in ("detach", "detach_", "item") else None
