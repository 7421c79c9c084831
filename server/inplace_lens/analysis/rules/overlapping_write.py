"""overlapping-write: a write to an expanded tensor, or one whose source overlaps its destination.

Wrong: `x.expand(3, 4).add_(1)` and `x[1:] = x[:-1]`. Legal: the same after `clone()`, and `x[0] = x[1]`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Confidence, Expansion, Grad, Write
from inplace_lens.analysis.pytorch.tensor import Layout, Tensor, row_range, rows_overlap
from inplace_lens.analysis.rules.reporting import hint_note, locate, locate_if, tensor_story, write_label, written_name
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_WITHOUT_GAPS = (Layout.CONTIGUOUS, Layout.ASSUMED, Layout.SWAPPED)
_ONLY_RESHAPE = ("squeeze_", "unsqueeze_", "t_", "transpose_", "resize_", "set_", "data")


def check_write(world: TorchWorld, write: Write) -> bool:
    target = write.tensor
    if target.expansion is not None and write.operation not in _ONLY_RESHAPE:
        return _report_expanded(world, write, target.expansion)
    shared = [each for each in (*write.sources, *write.indices) if each.storage is target.storage and not each.doubt]
    for source in shared:
        if rows_overlap(target, source) and (source in write.indices or _partly_overlaps(write, source)):
            return _report_source(world, write, source)
    return False


def _report_expanded(world: TorchWorld, write: Write, expansion: Expansion) -> bool:
    if write.refuses_expanded:
        confidence = Confidence.ERROR if expansion.certain else Confidence.WARNING
        outcome = "torch refuses to write elements that share their memory"
    elif write.recording and max(write.tensor.level, write.incoming) >= Grad.LIKELY:
        confidence, outcome = Confidence.WARNING, "torch lets the write pass, and then fails in backward"
    else:
        confidence, outcome = Confidence.HINT, "writing one element changes all the others that share its memory"

    def details() -> dict[str, Any]:
        return {
            "message": "this writes to an expanded tensor, whose elements share their memory",
            "label": write_label(write),
            "origin": locate(expansion.site, f"{written_name(write)} repeats its elements without copying them"),
            "operation": write.operation,
            "notes": (outcome, hint_note(write.doubt)),
            **tensor_story(write.tensor, write.spelled),
        }

    reporter = world.reporter
    return reporter.report(
        Kind.OVERLAPPING_WRITE, write.site, reporter.on_this_path(confidence, write.confidence), details
    )


def _partly_overlaps(write: Write, source: Tensor) -> bool:
    """torch checks only tensors without gaps, and lets a tensor be combined with its very self."""
    target = write.tensor
    if target.layout not in _WITHOUT_GAPS or source.layout not in _WITHOUT_GAPS:
        return False
    own, other = row_range(target), row_range(source)
    if own == other:
        return (target.layout is Layout.SWAPPED) != (source.layout is Layout.SWAPPED)
    # An assignment expands a smaller source first, which hides the overlap from the check.
    return write.operation != "__setitem__" or len(own or ()) == len(other or ())


def _report_source(world: TorchWorld, write: Write, source: Tensor) -> bool:
    def details() -> dict[str, Any]:
        role = "index" if source in write.indices else "source"
        return {
            "message": f"this write reads its {role} from the memory that it writes",
            "label": write_label(write),
            "origin": locate_if(source.views[-1] if source.views else None, f"the {role} is a view of the destination"),
            "operation": write.operation,
            "notes": (f"torch refuses a write whose {role} overlaps its destination",),
            **tensor_story(write.tensor, write.spelled),
        }

    known = write.tensor.layout is not Layout.ASSUMED and source.owner.shape is not None
    confidence = world.reporter.on_this_path(Confidence.ERROR if known else Confidence.WARNING, write.confidence)
    return world.reporter.report(Kind.OVERLAPPING_WRITE, write.site, confidence, details)
