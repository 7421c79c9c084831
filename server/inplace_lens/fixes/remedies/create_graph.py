"""A loss that is built from `autograd.grad` needs that gradient's own graph."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import calls_in, is_constant, keyword, spelled
from inplace_lens.fixes.syntax.flow import fed_by, following, produced

_SECOND_ORDER = re.compile(r"penalty|\bgp\b|\br1\b|residual|eikonal|force", re.I)


def propose(scene: Scene) -> Iterator[Draft]:
    if scene.cause is None or (call := _first_order_call(scene)) is None:
        return
    document, flag = scene.cause.document, keyword(call, "create_graph")
    is_certain = scene.finding.kind is Kind.GRAPH_CUT or wants_second_order(scene)
    yield Draft(
        "create-graph",
        "Differentiate through this gradient, with `create_graph=True`",
        [
            editing.replace(document, flag.value, "True")
            if flag
            else editing.add_argument(document, call, "create_graph=True")
        ],
        Fit.BEST if is_certain else Fit.FALLBACK,
        caveat="The loss now has second-order gradients.",
        intent=Intent.CHANGES,
        guess=not is_certain,
    )


def wants_second_order(scene: Scene) -> bool:
    """The gradient goes into something that, by its name, is meant to be trained."""
    if scene.cause is None or (call := _first_order_call(scene)) is None:
        return False
    document, statement = scene.cause.document, scene.cause.statement
    users = fed_by(following(document, statement), produced(statement))
    return _SECOND_ORDER.search(" ".join([getattr(document.scope(call), "name", ""), *map(spelled, users)])) is not None


def _first_order_call(scene: Scene) -> ast.Call | None:
    site = scene.cause
    for call in calls_in(site.statement, "grad") if site else ():
        flag = keyword(call, "create_graph")
        if (
            site
            and site.document.qualified(call.func).startswith("torch")
            and (not flag or is_constant(flag.value, False))
        ):
            return call
    return None
