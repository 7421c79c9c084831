"""view-write: a write to a view that autograd cannot rebuild its graph for.

Wrong: `a, b = h.chunk(2); a *= 2`. Legal: `a = h[:2]; a *= 2`, and any of these where nothing requires grad.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Confidence, Grad, Restriction, Write, confidence_in
from inplace_lens.analysis.pytorch.tensor import Tensor
from inplace_lens.analysis.rules.reporting import hint_note, locate, tensor_story, write_label
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_ORIGINS = {
    "siblings": "`{}` gives several views of one tensor at once",
    "no_grad": "this view is made under `{}`",
    "function": "`{}` returns its input, or a view",
    "hook": "`{}` wraps the module's inputs and outputs in views",
}


def check_write(world: TorchWorld, write: Write) -> bool:
    restriction = write.tensor.restriction
    if restriction is None or not write.recording:
        return False
    grad = max(write.tensor.owner.grad, write.incoming)
    return grad > Grad.UNLIKELY and _report(
        world, write, restriction, grad, "this writes to a view that autograd forbids changing"
    )


def check_use(world: TorchWorld, view: Tensor) -> None:
    """Such a view may not be used after any write to its memory either, even one through its base."""
    restriction, grad = view.restriction, view.owner.grad
    if restriction is None or grad <= Grad.UNLIKELY:
        return
    later = view.storage.writes[restriction.writes_before :]
    write = next((each for each in later if each.tensor.counter is view.counter and each.via is None), None)
    if write is not None and not write.reported and world.reporter.paths_meet(write.guard, world.run.guard):
        write.reported = _report(world, write, restriction, grad, "this write spoils a view that is used afterwards")


def _report(world: TorchWorld, write: Write, restriction: Restriction, grad: Grad, message: str) -> bool:
    def details() -> dict[str, Any]:
        return {
            "message": message,
            "label": write_label(write),
            "origin": locate(restriction.site, _ORIGINS[restriction.reason].format(restriction.maker)),
            "operation": write.operation,
            "notes": ("autograd cannot rebuild the graph of such a view after a write", hint_note(write.doubt)),
            **tensor_story(write.tensor, write.spelled),
        }

    known = Confidence.ERROR if world.tape.mode.known and not write.guard else Confidence(world.tape.mode.known)
    confidence = world.reporter.on_this_path(confidence_in(grad), write.confidence, known)
    return world.reporter.report(Kind.VIEW_WRITE, write.site, confidence, details)
