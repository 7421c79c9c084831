"""graph-cut: the loss has no graph, because something on the way to it dropped that; also the removed `volatile`.

Wrong: `torch.tensor([a, b]).sum().backward()`. Legal: `.item()` for logging, and a detached target.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.operators import COMPARISONS
from inplace_lens.analysis.pytorch.graph import Backward, Confidence, Cut, Grad, Node
from inplace_lens.analysis.pytorch.tensor import flow_of
from inplace_lens.analysis.rules.reporting import locate
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_LABELS = {
    "no_grad": "nothing in here is recorded",
    "inference_mode": "nothing in here is recorded",
    "frozen": "the parameters stop requiring grad",
    "tensor": "a new tensor is made from the values alone",
    "item": "a Python number has no graph",
    "numpy": "a NumPy array has no graph",
    "detach": "`detach()` leaves the graph behind",
    "data": "`.data` leaves the graph behind",
    "Variable": "`Variable(...)` leaves the graph behind",
    "autograd.grad": "without `create_graph=True` the gradient has no graph of its own",
}
_CUT_ON_PURPOSE = re.compile(r"target|next|teacher|label|old|baseline|advantage|reward|return[s_]|mask|weight", re.I)
_MOST_NODES_SEARCHED = 500


def check_backward(world: TorchWorld, backward: Backward) -> None:
    for root in backward.roots:
        cuts = list(flow_of(root).cuts)
        if world.unsure_what_is_frozen and any(cut.operation == "frozen" for cut in cuts):
            continue
        # `loss.requires_grad = True` stops the error, but the loss still leads nowhere.
        papered_over = root.is_leaf and not root.owner.parameter
        if cuts and (root.level <= Grad.UNLIKELY or papered_over):
            cuts.sort(key=lambda cut: _innocence(world, cut))
            _report(
                world, backward, cuts, Confidence.ERROR if root.level is Grad.NO else Confidence.WARNING, papered_over
            )


def _report(world: TorchWorld, backward: Backward, cuts: list[Cut], limit: Confidence, papered_over: bool) -> None:
    cut = cuts[0]

    def details() -> dict[str, Any]:
        lines = sorted({str(each.site.node.lineno) for each in cuts[1:] if each.site.frame.unit is cut.site.frame.unit})
        return {
            "message": "the loss loses its graph here, so backward has nothing to go through",
            "label": _LABELS.get(cut.operation, f"`{cut.operation}` has no derivative"),
            "backward": locate(backward.site),
            "operation": cut.operation,
            "notes": (
                "making the loss require grad afterwards stops the error, but trains nothing" if papered_over else None,
                f"its other inputs lose their graph too (line {', '.join(lines)})" if lines else None,
            ),
        }

    world.reporter.report(Kind.GRAPH_CUT, cut.site, world.reporter.on_this_path(cut.confidence, limit), details)


def _innocence(world: TorchWorld, cut: Cut) -> tuple[bool, ...]:
    """Where every input of the loss is cut, the one that was meant to be trained sorts first."""
    unit, line = cut.site.frame.unit, cut.site.node.lineno
    text = "".join(unit.source.lines[line - 1 : line + (cut.operation == "no_grad")])
    trained = cut.operation == "frozen" or not world.optimized or _leads_to_optimized(world, cut.source)
    return not trained, cut.operation == "frozen", cut.operation in COMPARISONS, bool(_CUT_ON_PURPOSE.search(text))


def _leads_to_optimized(world: TorchWorld, source: Node | None) -> bool:
    pending = [source] if source else []
    seen: set[Node] = set()
    while pending and len(seen) < _MOST_NODES_SEARCHED:
        node = pending.pop()
        if node.leaf in world.optimized:
            return True
        seen.add(node)
        pending += (parent for parent in node.parents if parent not in seen)
    return bool(pending)


def check_volatile(world: TorchWorld) -> None:
    def details() -> dict[str, Any]:
        return {
            "message": "`volatile` was removed from torch and has no effect",
            "label": "this no longer switches autograd off, or says whether it is off",
            "operation": "volatile",
            "notes": ("`with torch.no_grad():` is what replaced it",),
        }

    world.reporter.report(Kind.GRAPH_CUT, world.run.site(), Confidence.WARNING, details)
