"""inference-tensor: a tensor made in inference mode is saved or updated outside it.

Wrong: a cache that is filled during validation and used in training. Legal: reading such a tensor where nothing saves
it, and anything on its `clone()`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.pytorch.graph import Confidence, Save, Write
from inplace_lens.analysis.pytorch.tensor import Tensor
from inplace_lens.analysis.rules.reporting import locate, saved_location, tensor_story, write_label
from inplace_lens.findings import Kind
from inplace_lens.findings import Write as WritePoint

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


def check_save(world: TorchWorld, save: Save) -> None:
    _report(world, save.tensor, save.confidence, "saved for backward", lambda: {"saved": saved_location(save)})


def check_write(world: TorchWorld, write: Write) -> bool:
    if write.tensor.storage.inference is None or write.via is not None:
        return False

    def point() -> dict[str, Any]:
        return {"writes": (WritePoint(locate(write.site, write_label(write)), write.operation),)}

    return _report(world, write.tensor, write.confidence, "changed in place", point)


def check_require_grad(world: TorchWorld, tensor: Tensor) -> None:
    site = world.run.site()
    _report(world, tensor, Confidence.ERROR, "set to require grad", lambda: {"saved": locate(site)})


def _report(world: TorchWorld, tensor: Tensor, confidence: Confidence, use: str, point: Any) -> bool:
    made, mode = tensor.storage.made, tensor.storage.inference
    if made is None or mode is None or world.tape.mode.inference is not None:
        return False

    def details() -> dict[str, Any]:
        return {
            "message": f"this makes an inference tensor that is later {use} outside inference mode",
            "label": "it has no version counter, so autograd cannot use it",
            "origin": locate(mode, "every tensor made in here is an inference tensor"),
            "operation": "inference_mode",
            "notes": ("`torch.no_grad()` makes ordinary tensors, and so does `clone()` outside inference mode",),
            **tensor_story(tensor, tensor.spelled),
            "made": None,
            **point(),
        }

    return world.reporter.report(Kind.INFERENCE_TENSOR, made, world.reporter.on_this_path(confidence), details)
