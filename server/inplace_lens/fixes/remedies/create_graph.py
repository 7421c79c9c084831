"""A loss that is built from `autograd.grad` needs that gradient's own graph."""

from __future__ import annotations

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
    site = scene.cause
    for call in calls_in(site.statement, "grad") if site else ():
        assert site is not None
        document, flag = site.document, keyword(call, "create_graph")
        if not document.qualified(call.func).startswith("torch") or (flag and not is_constant(flag.value, False)):
            continue
        users = fed_by(following(document, site.statement), produced(site.statement))
        story = " ".join([getattr(document.scope(call), "name", ""), *map(spelled, users)])
        change = (
            editing.replace(document, flag.value, "True")
            if flag
            else editing.add_argument(document, call, "create_graph=True")
        )
        is_certain = scene.finding.kind is Kind.GRAPH_CUT or _SECOND_ORDER.search(story) is not None
        yield Draft(
            "create-graph",
            "Differentiate through this gradient, with `create_graph=True`",
            [change],
            Fit.BEST if is_certain else Fit.FALLBACK,
            caveat="The loss now has second-order gradients.",
            intent=Intent.CHANGES,
            guess=not is_certain,
        )
