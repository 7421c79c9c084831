"""What is noted on an autograd node: when and where it was made. It lives exactly as long as the node."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inplace_lens.tracer.internals import Node, sequence_of
from inplace_lens.tracer.recording.stacks import Stack, Trail, stack_of
from inplace_lens.tracer.recording.storages import StorageRecord
from inplace_lens.tracer.recording.timeline import Epoch

# Keys of `node.metadata`.
STAMP = "inplace_lens"
WRITE_STAMP = "inplace_lens.write"
RAN_IN = "inplace_lens.backward"
WRITTEN_INSIDE = "inplace_lens.written_inside"
WATCHES = "inplace_lens.watches"

# The epoch, the first sequence number of the call (its inner nodes carry no stamp), and the stack.
# Most are never read, so the mode leaves them as one flat list: epoch, number and trail.
Stamp = tuple[Epoch, int, Stack]


class Operand(NamedTuple):
    record: StorageRecord
    version: int
    shape: tuple[int, ...]


class WriteStamp(NamedTuple):
    """On the node of an in-place operation."""

    record: StorageRecord | None
    # Keeps the call's own write in the log, for `x *= x`.
    epoch_before: Epoch
    # What a write through a view may have saved: torch's CopySlices node hides it.
    operands: tuple[Operand, ...]
    to_expanded: bool


def stamp_on(node: Node) -> Stamp | None:
    found: Stamp | Trail | None = node.metadata.get(STAMP)
    if isinstance(found, list):
        found = node.metadata[STAMP] = found[0], found[1], stack_of(found[2:])
    return found


def was_made_since(node: Node, first: int) -> bool:
    # A leaf's node has the largest number of all, whenever it was made.
    return type(node).__name__ != "AccumulateGrad" and sequence_of(node) >= first


def nodes_since(roots: Iterable[Node | None], first: int) -> Iterator[Node]:
    """The nodes that one call made, given its outputs' nodes and its first sequence number."""
    pending, seen = list(roots), set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen and was_made_since(node, first):
            seen.add(node)
            yield node
            pending.extend(child for child, _ in node.next_functions)
