"""`graph-cut`: the loss has no graph. Follows it back to the line where it lost it."""

from __future__ import annotations

import ast
import os
from dataclasses import replace

from torch import Tensor

from inplace_lens.findings import Finding, Kind, Location, Severity
from inplace_lens.tracer.explain.flow import flows_to
from inplace_lens.tracer.explain.grad_switches import locate_grad_switch
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import blamed_call, library_calls, locate
from inplace_lens.tracer.explain.syntax import spot_of
from inplace_lens.tracer.recording.files import TORCH
from inplace_lens.tracer.recording.lineage import Cut, Lineage, Weight, cuts_of
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.storages import record_of

NO_GRAPH = "does not require grad and does not have a grad_fn"
_LABELS = {
    "detach": "`detach` returns a tensor without the graph",
    "detach_": "`detach_` takes the graph off this very tensor, for every name that holds it",
    "data": "`.data` returns a tensor without the graph",
    "Variable": "`Variable(...)` returns a tensor without the graph",
    "item": "plain Python numbers have no graph",
    "numpy": "NumPy arrays have no graph",
    "tensor": "this copies the values into a new tensor and drops their graph",
    "grad": "without `create_graph=True`, a gradient has no graph of its own",
    "no_grad": "nothing that is computed under this gets a graph",
    "inference_mode": "nothing that is computed under this gets a graph",
    "frozen": "the parameters stop requiring grad here",
}
_ADVICE = {
    "tensor": "`torch.stack` and `torch.cat` join tensors and keep their graphs",
    "item": "keep the value as a tensor for the loss, and call `.item()` only to log it",
    "numpy": "compute this part with torch operations, so that autograd can follow it",
}
_SAMPLING_ADVICE = (
    "`sample()` has no gradient: use `rsample()` if the distribution has it, or build the loss from `log_prob`"
)
_DISTRIBUTIONS = os.path.join(TORCH, "distributions", "")


def explain_cut(graph: Graph, backward: BackwardPass, lineage: Lineage) -> list[Finding]:
    finding = Finding(
        Kind.GRAPH_CUT,
        Severity.ERROR,
        "the loss has no graph: nothing that it was computed from requires grad",
        cause=None,
        backward=locate(backward.stack, "the loss arrives without a graph"),
    )
    losses = [root for root in graph.roots if isinstance(root, Tensor) and not root.requires_grad]
    cuts = [cut for loss in losses for cut in cuts_of(loss, record_of(loss))]
    cuts += [cut for stack, escaped in lineage.escapes.values() if flows_to(stack, backward.stack) for cut in escaped]
    if not cuts:
        return [finding]
    all_frozen = _has_frozen_optimizer(lineage)
    cuts.sort(key=lambda cut: (all_frozen and cut.operation == "frozen", cut.weight), reverse=True)
    cut, cause = cuts[0], _locate_cut(cuts[0])
    others = {_locate_cut(other).place: None for other in cuts if other.weight >= Weight.DELIBERATE}
    notes = [advice] if (advice := _advice_on(cut)) else []
    if cause.place != (computed := locate(cut.stack)).place:
        notes.append(f"the value that the loss needs is computed at {_place(computed.place)}")
        finding = replace(finding, made=computed)
    notes += [
        f"another part of the loss loses its graph at {_place(place)}; the mistake is whichever part was meant to learn"
        for place in others
        if place != cause.place
    ]
    message = "the loss loses its graph here, so backward has nothing to follow"
    if cut.operation == "frozen":
        message = "no parameter that the loss depends on requires grad, so it has no graph"
    return [replace(finding, message=message, cause=cause, operation=cut.operation, notes=tuple(notes))]


def _advice_on(cut: Cut) -> str | None:
    codes = (code for code, _ in library_calls(cut.stack))
    is_sample = any(code.co_name == "sample" and code.co_filename.startswith(_DISTRIBUTIONS) for code in codes)
    return _SAMPLING_ADVICE if is_sample else _ADVICE.get(cut.operation)


def _place(place: tuple[str, int | None, int]) -> str:
    path, cell, line = place
    return f"{os.path.basename(path)}:{line}" if cell is None else f"cell {cell}, line {line}"


def _has_frozen_optimizer(lineage: Lineage) -> bool:
    """Whether some optimizer has nothing left to train. Frozen parameters are then the likelier mistake."""
    trained = ([p for group in optimizer.param_groups for p in group["params"]] for optimizer in lineage.optimizers)
    return any(parameters and not any(p.requires_grad for p in parameters) for parameters in trained)


def _locate_cut(cut: Cut) -> Location:
    label = _LABELS.get(cut.operation, f"`{cut.operation.strip('_')}` has no derivative")
    if cut.weight is Weight.FROZEN_SOMEWHERE:
        label = "these parameters have `requires_grad=False`"
        spot = spot_of(blamed_call(cut.switch)) if cut.switch else None
        if spot and cut.switch and "requires_grad=False" in ast.unparse(spot.statement):
            return spot.locate(spot.statement, cut.switch, "the parameter is created without a gradient")
    if cut.operation in ("no_grad", "inference_mode"):
        return locate_grad_switch(cut.stack, label) or locate(cut.switch or cut.stack, label)
    return locate(cut.stack, label)
