"""saved-overwritten: a tensor that an operation saved is written before its backward.

Wrong: `y = x.sigmoid(); y += 1`, since sigmoid keeps its result. Legal: `y = x + 1; y += 1`, since nothing kept `y`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.rules.conflicts import Conflict
from inplace_lens.analysis.rules.reporting import locate_if
from inplace_lens.findings import Kind

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


def check_conflict(world: TorchWorld, conflict: Conflict) -> bool:
    write = conflict.write

    def details() -> dict[str, Any]:
        return {
            "message": "this write changes a tensor that backward still needs",
            "origin": locate_if(write.origin, "this module writes to its input"),
            **conflict.story(_sharing_note(conflict)),
        }

    world.reporter.report(Kind.SAVED_OVERWRITTEN, write.site, conflict.confidence, details)
    return True


def _sharing_note(conflict: Conflict) -> str | None:
    saved, written = conflict.save.tensor, conflict.write.tensor
    if saved.owner is not written.owner:
        return "`detach()` does not copy: both tensors share their memory and their version counter"
    if saved.base is not None and written.base is not None:
        return "all views of a tensor share one version counter, even where they do not overlap"
    if saved.views != written.views:
        return "a view shares its memory and its version counter with the tensor that it comes from"
    return None
