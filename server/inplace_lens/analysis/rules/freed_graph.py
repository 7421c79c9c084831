"""freed-graph: a backward through a graph that an earlier backward has freed.

Wrong: a hidden state that goes into the next batch with its graph. Legal: the same after `detach()`, and a shared
part of the graph that saved nothing, such as a sum or a view.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Backward, Node
from inplace_lens.analysis.rules.conflicts import carrier
from inplace_lens.analysis.rules.reporting import locate, locate_if
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_CARRIED = "`retain_graph=True` hides this until the parameters change: recompute the value, or detach it"
_SHARED = (
    "two losses on one forward pass need one `backward()` of their sum, and a loss on the result of `autograd.grad` "
    "needs `create_graph=True`; detach only what is constant"
)


def check_node(world: TorchWorld, backward: Backward, node: Node) -> None:
    earlier = node.freed_by
    meeting = world.reporter.paths_meet(node.freed_under | node.guard, backward.reached[node] | backward.guard)
    if earlier is None or meeting is None:
        return

    def details() -> dict[str, Any]:
        origin, _ = carrier(backward, node, earlier.time)
        repeated = earlier.site.node is backward.site.node
        return {
            "message": "this backward frees a graph that a later backward still needs",
            "label": "the graph's saved tensors are released",
            "saved": locate_if(node.site, "this part of the graph is computed only once"),
            "origin": locate_if(origin, "this keeps the old graph in use"),
            "backward": locate(backward.site, "the next time round" if repeated else ""),
            "operation": "backward",
            "notes": (_CARRIED if repeated else _SHARED,),
        }

    world.reporter.report(Kind.FREED_GRAPH, earlier.site, min(meeting, node.confidence), details)
