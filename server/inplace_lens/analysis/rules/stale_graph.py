"""stale-graph: parameters are updated between a forward and its backward.

Wrong: `loss_g` is computed, then `opt_d.step()`, then `loss_g.backward()` goes through D. Legal: the same step when
the later backward does not need the stepped parameters, or when the forward is run again after it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.values import Site
from inplace_lens.analysis.rules.conflicts import Conflict, carrier
from inplace_lens.analysis.rules.reporting import locate_if
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


def check_conflict(world: TorchWorld, conflict: Conflict) -> bool:
    write = conflict.write
    tensors = (write.tensor, conflict.save.tensor)
    is_update = write.updates_model or any(each.owner.parameter or each.is_leaf for each in tensors)
    # A lookup that renormalises its own table is no update of the user's.
    if not is_update or write.origin is not None:
        return False

    origin = _carried_by(conflict)

    def details() -> dict[str, Any]:
        hidden = "`retain_graph=True` only hides the problem: the graph that it keeps still needs the old parameters"
        return {
            "message": "this update changes parameters that a pending backward still needs",
            "origin": locate_if(origin, "this keeps the old graph in use"),
            **conflict.story(hidden if conflict.node.retained_by else None),
        }

    # Where the graph was freed as well, torch complains of that first, and mending it mends this.
    if not conflict.backward.meets_freed:
        world.reporter.report(Kind.STALE_GRAPH, write.site, conflict.confidence, details, fuller=origin is not None)
    return True


def _carried_by(conflict: Conflict) -> Site | None:
    site, consumer = carrier(conflict.backward, conflict.node, conflict.write.time)
    if site is None or consumer is None:
        return None
    accumulates = consumer.bound is not None and consumer.bound.node is site.node
    return site if accumulates or conflict.node.retained_by else None
