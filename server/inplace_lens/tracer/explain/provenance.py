"""Where a saved tensor's storage was made and viewed, for the tensor's story."""

from __future__ import annotations

from inplace_lens.findings import Location
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.graph import Graph, first_input
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.naming import node_name
from inplace_lens.tracer.explain.slots import Saved
from inplace_lens.tracer.internals import Node
from inplace_lens.tracer.recording.stacks import Stack
from inplace_lens.tracer.recording.stamps import WRITE_STAMP, stamp_on
from inplace_lens.tracer.recording.storages import StorageRecord, record_of

_VIEW_NODES = frozenset(
    "Alias AsStrided Diagonal Expand Permute ReshapeAlias Select Slice Split SplitWithSizes Squeeze T Transpose "  # noqa: SIM905
    "Unbind Unfold Unsqueeze View".split()
)


def provenance(
    saved: Saved, record: StorageRecord | None, graph: Graph
) -> tuple[Location | None, tuple[Location, ...]]:
    if record is None:
        return None, ()
    history = _write_history(saved, record)
    made = record.made or (_stack_of(history[-1]) if history and WRITE_STAMP not in history[-1].metadata else None)
    views = _views(saved, record, history, graph)
    where = locate(made, with_stack=False) if made else None
    return where, tuple(locate(stack, with_stack=False) for stack in views)


def _stack_of(node: Node) -> Stack | None:
    stamp = stamp_on(node)
    return stamp.stack if stamp else None


def _write_history(saved: Saved, record: StorageRecord) -> list[Node]:
    """The nodes that the storage's base has had, newest first: one for each write, then the one that made it."""
    node = saved.node if saved.is_output else None
    if node is None and saved.tensor is not None:
        base = internals.base_of(saved.tensor)
        node = (saved.tensor if base is None else base).grad_fn
    history = []
    while node is not None:
        history.append(node)
        write_stamp = node.metadata.get(WRITE_STAMP)
        node = first_input(node) if write_stamp and write_stamp.record is record else None
    return history


def _views(saved: Saved, record: StorageRecord, history: list[Node], graph: Graph) -> list[Stack]:
    """The view operations, outside the saving call, that lead from this storage to one of the call's inputs."""
    own, bases = graph.stack_of(saved.node), set(history)
    pending, seen = [saved.node], set()
    while pending:
        for child, _ in pending.pop().next_functions:
            stacks, node = [], child
            while node is not None and node not in bases and node_name(node) in _VIEW_NODES:
                if (stack := graph.stack_of(node)) is not None and stack is not own:
                    stacks.append(stack)
                node = first_input(node)
            leaf = internals.leaf_of(node)
            if stacks and (node in bases or (leaf is not None and record_of(leaf) is record)):
                return stacks[::-1]
            if child is not None and child not in seen and own is not None and graph.stack_of(child) is own:
                seen.add(child)
                pending.append(child)
    return []
