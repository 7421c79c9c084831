"""The rules, one for each kind of finding, and the events that each of them reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inplace_lens.analysis.pytorch.graph import Backward, Node, Save, Write
from inplace_lens.analysis.pytorch.tensor import Tensor
from inplace_lens.analysis.rules import (
    freed_graph,
    graph_cut,
    inference_tensor,
    leaf_write,
    overlapping_write,
    saved_overwritten,
    stale_graph,
    untracked_write,
    view_write,
)
from inplace_lens.analysis.rules.conflicts import conflicts_of

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

# In the order of torch's own checks. Each returns whether it reported the write.
_WRITE_RULES = (
    view_write.check_write,
    leaf_write.check_write,
    inference_tensor.check_write,
    overlapping_write.check_write,
    untracked_write.check_write,
)
_CONFLICT_RULES = (untracked_write.check_conflict, stale_graph.check_conflict, saved_overwritten.check_conflict)


def on_write(world: TorchWorld, write: Write) -> None:
    write.reported = any(rule(world, write) for rule in _WRITE_RULES)


def on_save(world: TorchWorld, save: Save) -> None:
    inference_tensor.check_save(world, save)


def on_require_grad(world: TorchWorld, tensor: Tensor) -> None:
    inference_tensor.check_require_grad(world, tensor)


def on_restricted_use(world: TorchWorld, view: Tensor) -> None:
    view_write.check_use(world, view)


def on_volatile(world: TorchWorld) -> None:
    graph_cut.check_volatile(world)


def on_backward(world: TorchWorld, backward: Backward) -> None:
    graph_cut.check_backward(world, backward)


def on_node(world: TorchWorld, backward: Backward, node: Node) -> None:
    """`backward` is about to run `node`."""
    if node.freed_by is not None:
        freed_graph.check_node(world, backward, node)
        return
    for save in (each for saved in node.saves for each in (saved, *saved.alternatives)):
        if len(save.storage.writes) > save.first_write:
            for conflict in conflicts_of(world, backward, node, save):
                any(rule(world, conflict) for rule in _CONFLICT_RULES)
