"""An operation that torch refused, and the finding that blames it as a write."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from inplace_lens.findings import Finding, Kind, Severity
from inplace_lens.tracer.explain.locations import locate, replay_of
from inplace_lens.tracer.explain.naming import is_direct, operation_of
from inplace_lens.tracer.explain.story import Subject, writer_notes
from inplace_lens.tracer.recording.storages import LoggedWrite, WritingCall, record_of
from inplace_lens.tracer.recording.writes import is_parameter


@dataclass(frozen=True)
class Refusal:
    message: str
    call: WritingCall
    # The tensors that the call was writing, or if it writes none, its inputs.
    tensors: list[Tensor]
    inputs: list[Tensor]

    def pick(self, test: Callable[[Tensor], bool]) -> Tensor | None:
        return next((tensor for tensor in self.tensors if test(tensor)), None)

    def write_finding(self, kind: Kind, message: str, tensor: Tensor | None, label: str, *notes: str) -> Finding:
        """`label` holds `{}` for the tensor's name."""
        write = LoggedWrite(self.call, 0, tensor is not None and is_parameter(tensor))
        subject = Subject(tensor, record_of(tensor) if tensor is not None else None, write)
        counts_iterations = is_direct(self.call.stack) and self.call.occurrence
        return Finding(
            kind,
            Severity.ERROR,
            message,
            cause=locate(self.call.stack, label.format(subject.with_shape())),
            operation=operation_of(self.call),
            tensor=subject.info(),
            notes=(*writer_notes(self.call), *notes),
            iteration=self.call.occurrence if counts_iterations else None,
            replay=replay_of(self.call),
        )
