"""untracked-write: a saved tensor changes and torch does not notice, so the gradients are wrong.

Wrong: `y = x.softmax(-1); y.data.mul_(mask)`. Legal: `p.data -= lr * p.grad` after the backward, and a `.data` that
is only read, as in `p[(p < EPS).data] = EPS`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Confidence, Grad, Write
from inplace_lens.analysis.pytorch.names import is_parameter
from inplace_lens.analysis.pytorch.tensor import ALL_ROWS, rows_overlap
from inplace_lens.analysis.rules.conflicts import Conflict
from inplace_lens.analysis.rules.reporting import spelling, tensor_story, write_label
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_WHY = {
    "data": "`.data` shares the memory but not the version counter, so torch raises no error",
    "numpy": "the NumPy array and the tensor share their memory, and torch does not see NumPy's writes",
    "fused": "a fused optimizer does not count its writes, so torch raises no error",
    "collective": "a collective does not count its writes, so torch raises no error",
    "batch_norm": "batch normalisation updates its running statistics without counting the write",
    "checkpoint": "checkpointing does not check versions, so torch raises no error",
    "hooks": "saved-tensor hooks switch the check of versions off, so torch raises no error",
    "ctx": "only tensors given to `ctx.save_for_backward` are checked, so torch raises no error",
}
_IDEMPOTENT = ("clamp_", "clip_", "masked_fill_", "fill_", "zero_", "renorm_", "data")


def check_conflict(world: TorchWorld, conflict: Conflict) -> bool:
    if conflict.tracked:
        return False
    save, write = conflict.save, conflict.write
    # `tensor.data = other` shows only through the very tensor: its views, and a saved result, keep the old memory.
    moved = any(each.rebinds and each.time <= write.time for each in save.storage.writes[save.first_write :])
    unseen = moved and not (save.itself and save.tensor is write.tensor and not save.is_result)
    overlap = rows_overlap(save.tensor, write.tensor)
    if unseen or save.unread or overlap is False:
        return True
    via = write.via or save.unchecked or save.tensor.via or "numpy"
    harmless = (overlap is None and ALL_ROWS not in (save.tensor.rows, write.tensor.rows)) or _repeats_itself(conflict)

    def details() -> dict[str, Any]:
        return {
            "message": "this write changes a tensor that backward still needs, and torch will not notice",
            "via": None if via == "ctx" else via,
            **conflict.story(_WHY[via], "the gradients will be computed from the new values"),
        }

    confidence = Confidence.HINT if harmless else min(conflict.confidence, Confidence.WARNING)
    world.reporter.report(Kind.UNTRACKED_WRITE, write.site, confidence, details)
    return True


def _repeats_itself(conflict: Conflict) -> bool:
    """Clipping or masking once more, in each forward, changes nothing."""
    save, write = conflict.save, conflict.write
    earlier = save.storage.writes[max(save.first_write - 1, 0) : save.first_write]
    idempotent = write.operation in _IDEMPOTENT or "mask" in (spelling(write.site.node) or "")
    return idempotent and any(each.site.node is write.site.node for each in earlier)


def check_write(world: TorchWorld, write: Write) -> bool:
    """A write through `.data` into the middle of a graph: autograd never learns of it."""
    hidden = write.tensor.data_of
    if hidden is None or not write.recording or hidden.level < Grad.LIKELY or hidden.is_leaf:
        return False
    if is_parameter(spelling(write.spelled) or ""):
        return False
    loses_gradient = write.incoming >= Grad.LIKELY and write.operation == "__setitem__" and world.tape.mode.known

    def details() -> dict[str, Any]:
        lost = "no gradient reaches the value that is written" if loses_gradient else None
        return {
            "message": "this write through `.data` is hidden from autograd",
            "label": write_label(write),
            "operation": write.operation,
            "via": "data",
            "notes": (lost, "backward treats the tensor as if it had not been written"),
            **tensor_story(hidden, write.spelled),
        }

    confidence = world.reporter.on_this_path(Confidence.WARNING if loses_gradient else Confidence.HINT)
    world.reporter.report(Kind.UNTRACKED_WRITE, write.site, confidence, details)
    # If the tensor was saved as well, that story is the better one, and is still to be told.
    return False
