"""leaf-write: a write to a leaf that requires grad, or to a view of one, while autograd is recording.

Wrong: `weight -= lr * weight.grad`. Legal: the same under `torch.no_grad()`, or on `weight.clone()`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Confidence, Write, confidence_in
from inplace_lens.analysis.rules.reporting import hint_note, locate_if, tensor_story, write_label
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


def check_write(world: TorchWorld, write: Write) -> bool:
    tensor = write.tensor
    if not write.recording or not tensor.is_leaf:
        return False
    leaf = tensor.owner
    made = leaf.node.site if leaf.node else None
    # A function that makes a leaf and then writes it does not count on its caller's no_grad.
    mode_known = world.tape.mode.known or (made is not None and made.frame is write.site.frame)
    doubt = write.doubt or (None if mode_known else "it is legal if the caller runs this under `torch.no_grad()`")

    def details() -> dict[str, Any]:
        what = "a parameter" if leaf.parameter else "a leaf that requires grad"
        return {
            "message": f"this writes to {'a view of ' if tensor.views else ''}{what} while autograd is recording",
            "label": write_label(write),
            "operation": write.operation,
            "origin": locate_if(write.origin, "this module writes to its input"),
            "notes": (
                "a leaf's gradient is for the value that it was given, so torch refuses to record a change",
                hint_note(doubt),
            ),
            **tensor_story(tensor, write.spelled),
            "made": locate_if(made, "it requires grad from here on"),
        }

    confidence = world.reporter.on_this_path(Confidence.HINT if doubt else confidence_in(leaf.grad))
    return world.reporter.report(Kind.LEAF_WRITE, write.site, confidence, details)
