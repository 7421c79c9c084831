"""What a run left behind: its findings, its numbers and what it printed."""

from __future__ import annotations

import base64
import json
from array import array
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from inplace_lens.findings import Finding
from inplace_lens.tracer.proof.settings import NUMBERS_PATTERN


@dataclass(frozen=True)
class Sketch:
    """A tensor's values, or for a large one a fixed number of sums over them."""

    shape: tuple[int, ...]
    packed: str
    # Half precision.
    coarse: bool
    # For a parameter: it requires grad. For another leaf: the program changes its value between passes.
    trained: bool

    @cached_property
    def values(self) -> array[float]:
        return array("d", base64.b64decode(self.packed))

    @cached_property
    def size(self) -> float:
        return max((abs(value) for value in self.values if value - value == 0), default=0.0)


@dataclass(frozen=True)
class Event:
    # The backward pass that it belongs to; for an update, the pass before it.
    backward: int
    tensors: tuple[Sketch | None, ...]
    trained: tuple[bool, ...] = ()

    @cached_property
    def size(self) -> float:
        return max((tensor.size for tensor in self.tensors if tensor), default=0.0)


@dataclass
class Numbers:
    """Each key starts with the name of a process."""

    # By pass.
    losses: dict[tuple[str, int], Event] = field(default_factory=dict)
    # By pass: what `autograd.grad` returned, and the gradients of the leaves that are in no optimizer.
    returned: dict[tuple[str, int], Event] = field(default_factory=dict)
    leaves: dict[tuple[str, int], Event] = field(default_factory=dict)
    # By optimizer and step.
    updates: dict[tuple[str, int, int], Event] = field(default_factory=dict)
    # How many backward passes were completed.
    passes: int = 0
    # How many had been completed at each time that the tracer found something.
    found_at: list[int] = field(default_factory=list)
    # The program was stopped once it had gone far enough.
    stopped: bool = False
    # The values of some loss or gradient could not be read.
    has_gaps: bool = False


@dataclass(frozen=True)
class Run:
    findings: tuple[Finding, ...]
    numbers: Numbers
    output: str
    # The last line of the error that ended it, if one did.
    error: str | None
    # Edited files that it never loaded through the overlay.
    unloaded: tuple[str, ...]

    @property
    def is_complete(self) -> bool:
        return self.error is None and not self.numbers.stopped


def read_numbers(folder: Path) -> Numbers:
    numbers = Numbers()
    for path in sorted(folder.glob(NUMBERS_PATTERN.format("*"))):
        # A process that was ended may have left half a line.
        for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
            _add(numbers, path.stem, json.loads(line))
    return numbers


def _add(numbers: Numbers, process: str, record: dict[str, Any]) -> None:
    kind, position = record["event"], record["pass"]
    numbers.passes = max(numbers.passes, position)
    numbers.has_gaps |= any(tensor and tensor["values"] is None for tensor in record.get("tensors", ()))
    if kind == "stop":
        numbers.stopped = True
    elif kind == "found":
        numbers.found_at.append(position)
    elif kind == "update":
        numbers.updates[process, record["optimizer"], record["step"]] = _event(position - 1, record)
    elif kind != "pass":
        table = {"loss": numbers.losses, "returned": numbers.returned, "leaves": numbers.leaves}[kind]
        table[process, position] = _event(position, record)


def _event(backward: int, record: dict[str, Any]) -> Event:
    trained = tuple(record.get("trained") or [False] * len(record["tensors"]))
    sketches = (
        tensor and Sketch(tuple(tensor["shape"]), tensor["values"] or "", tensor["coarse"], is_trained)
        for tensor, is_trained in zip(record["tensors"], trained, strict=False)
    )
    return Event(backward, tuple(sketches), trained)
