"""The vocabulary: an operation saves a tensor, something writes it, and backward needs the old value.

Lines and columns start at 1, columns count code points, and an end column is exclusive.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

# Ends the label of an origin that is a constructor, which for a stale graph is no carrying line.
WRITES_IN_PLACE = "makes this module write in place"


class Kind(str, Enum):
    SAVED_OVERWRITTEN = "saved-overwritten"
    STALE_GRAPH = "stale-graph"
    OVERLAPPING_WRITE = "overlapping-write"
    LEAF_WRITE = "leaf-write"
    VIEW_WRITE = "view-write"
    FREED_GRAPH = "freed-graph"
    GRAPH_CUT = "graph-cut"
    INFERENCE_TENSOR = "inference-tensor"
    UNTRACKED_WRITE = "untracked-write"


class Severity(str, Enum):
    ERROR = "error"  # observed in a run, or certain from source
    WARNING = "warning"  # fails or corrupts gradients in ordinary training
    HINT = "hint"  # depends on the caller, the device or the version; off by default


@dataclass(frozen=True)
class Frame:
    """One call on the way to a location."""

    path: str
    line: int
    column: int = 1
    end_line: int | None = None
    end_column: int | None = None
    cell: int | None = None
    function: str | None = None
    library: bool = False
    # The text of `line`, for a library frame that a location calls into.
    source: str | None = None


@dataclass(frozen=True)
class Location:
    """A point of the story: the innermost frame in the user's own code."""

    path: str
    line: int
    column: int = 1
    # Both are None where only the line is known (Python 3.10 records no columns).
    end_line: int | None = None
    end_column: int | None = None
    # In a notebook `line` counts within this cell: its place among all cells, or in a kernel its `In [n]`.
    cell: int | None = None
    function: str | None = None
    # What happened here, without the role's name: "`agent.cell` (GRUCell) kept `memory`".
    label: str = ""
    # Lines `line` to `end_line`, so that a report reads on a machine without the file.
    source: str | None = None
    # Innermost first; it holds this location too, and the library frames around it.
    stack: tuple[Frame, ...] = ()

    @property
    def place(self) -> tuple[str, int | None, int]:
        """What two locations on the same line have in common."""
        return self.path, self.cell, self.line


@dataclass(frozen=True)
class TensorInfo:
    # The user's own expression for it, at the write where there is one.
    name: str | None = None
    # The expression that the saving operation was given, where it differs (a view, an argument).
    saved_name: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    parameter: bool = False
    saved_version: int | None = None
    version: int | None = None


@dataclass(frozen=True)
class Write:
    """One line that wrote the tensor since the save; `count` merges the repeats of a loop."""

    location: Location
    operation: str
    # Both are None for a write that leaves the version counter alone.
    from_version: int | None = None
    to_version: int | None = None
    count: int = 1


@dataclass(frozen=True)
class GraphStep:
    """One node on the path from the loss to the node that failed."""

    name: str
    location: Location | None = None


@dataclass(frozen=True)
class Replay:
    """Which execution of the cause was the guilty one, so that a second run can stop just before it."""

    path: str
    line: int
    # Bytecode offset of the call in its function: one line can hold several writes.
    offset: int
    occurrence: int


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    message: str
    # None when the write was only bracketed: `between` then holds the two ends.
    cause: Location | None
    saved: Location | None = None
    origin: Location | None = None
    backward: Location | None = None
    between: tuple[Location, Location] | None = None
    # True for a finding from a run, False for one predicted from source.
    observed: bool = False
    # What the cause does. Writes: torch's name ("add_", "__setitem__", "relu", "div" for `out=`), "optimizer.step",
    # "load_state_dict", "backward". Cuts: "detach", "data", "item", "numpy", "tensor", "no_grad", "inference_mode",
    # "frozen", "Variable", "volatile", or the operation without a derivative ("argmax").
    operation: str | None = None
    # How an untracked write got past torch: "data", "fused", "collective", "hooks", "checkpoint", "batch_norm",
    # "fsdp", "ctx", "numpy", "process" or "native".
    via: str | None = None
    tensor: TensorInfo | None = None
    # The `backward(retain_graph=True)` that hid the problem.
    retained: Location | None = None
    # Every write since the save, the cause first.
    writes: tuple[Write, ...] = ()
    notes: tuple[str, ...] = ()
    made: Location | None = None
    views: tuple[Location, ...] = ()
    graph_path: tuple[GraphStep, ...] = ()
    # What torch raised, if it did.
    error: str | None = None
    # How many times the failing line had been reached, this time included.
    iteration: int | None = None
    ranks: tuple[int, ...] = ()
    replay: Replay | None = None

    @property
    def primary(self) -> Location | None:
        """Where a front end points: the cause, else the start of the bracket, else where it failed."""
        if self.cause is not None:
            return self.cause
        if self.between is not None:
            return self.between[0]
        return self.backward or self.saved

    @property
    def identity(self) -> tuple[object, ...]:
        """Findings that agree on this are the same bug, met again in a loop, a rank or another entry point."""
        ends = self.between or ()
        return self.kind, self.primary.place if self.primary else None, tuple(end.place for end in ends)

    def locations(self) -> Iterator[Location]:
        candidates = (
            self.cause,
            *(self.between or ()),
            self.saved,
            self.origin,
            self.backward,
            self.retained,
            self.made,
            *self.views,
            *(write.location for write in self.writes),
            *(step.location for step in self.graph_path),
        )
        return (location for location in candidates if location is not None)
