"""A save, a later write, and a backward that needs the old value: what three of the rules have in common."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from inplace_lens.analysis.interpreter.values import Site
from inplace_lens.analysis.pytorch.graph import Backward, Confidence, Grad, Node, Save, Write
from inplace_lens.analysis.rules.reporting import (
    hint_note,
    locate,
    locate_if,
    saved_location,
    tensor_story,
    write_label,
)

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_MOST_WRITES_READ = 50
_NEVER_COUNTED = ("fused", "collective", "batch_norm", "numpy")


class Conflict(NamedTuple):
    save: Save
    write: Write
    backward: Backward
    node: Node
    confidence: Confidence
    # Whether torch sees the write, and so raises.
    tracked: bool

    def story(self, *notes: str | None) -> dict[str, Any]:
        save, write, retainer = self.save, self.write, self.node.retained_by
        unseen = "no backward is in sight: this fails when the caller runs one" if self.backward.imagined else None
        return {
            "label": write_label(write),
            "saved": saved_location(save),
            "backward": None if self.backward.imagined else locate(self.backward.site),
            "operation": write.operation,
            "retained": locate_if(retainer.site if retainer else None, "the graph outlives this backward"),
            "notes": (*notes, hint_note(save.doubt or write.doubt), unseen),
            **tensor_story(write.tensor, write.spelled, save),
        }


def conflicts_of(world: TorchWorld, backward: Backward, node: Node, save: Save) -> Iterator[Conflict]:
    """The writes since `save`, up to the first that surely makes torch raise."""
    confidence = save.confidence
    if not save.doubt and not backward.imagined and all(root.level is Grad.MAYBE for root in backward.roots):
        # Something here requires grad, or there would be no backward, and nothing else is known to.
        confidence = max(confidence, Confidence.WARNING)
    end = save.first_write + _MOST_WRITES_READ if save.last_write is None else save.last_write
    for write in save.storage.writes[save.first_write : end]:
        meeting = world.reporter.paths_meet(
            backward.reached[node] | node.guard | save.guard, write.guard, backward.guard
        )
        if meeting is None:
            continue
        if write.reported:
            return
        counted = write.tensor.counter is save.tensor.counter and write.via not in _NEVER_COUNTED and not write.rebinds
        tracked, certainty = counted and not save.unchecked, min(meeting, write.confidence)
        yield Conflict(save, write, backward, node, min(confidence, certainty, backward.confidence), tracked)
        if tracked and certainty > Confidence.HINT:
            return


def carrier(backward: Backward, node: Node, time: int) -> tuple[Site | None, Node | None]:
    """The assignment that hands a graph from before `time` to a newer operation, and that operation."""
    bound = None
    while node.time < time:
        bound = node.bound or bound
        if node not in backward.came_from:
            return None, None
        node = backward.came_from[node]
    return bound, node
