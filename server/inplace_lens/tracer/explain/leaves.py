"""`leaf-write`: a write to a leaf that requires grad, or to a view of one."""

from __future__ import annotations

from dataclasses import replace

from inplace_lens.findings import Finding, Kind
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.refusal import Refusal
from inplace_lens.tracer.explain.story import constructor_of
from inplace_lens.tracer.recording.storages import record_of
from inplace_lens.tracer.recording.writes import is_parameter


def explain_leaf_write(refusal: Refusal) -> Finding:
    tensor = refusal.pick(lambda tensor: tensor.requires_grad and is_parameter(tensor))
    finding = refusal.write_finding(
        Kind.LEAF_WRITE,
        "this writes to a leaf tensor that requires grad",
        tensor,
        "{} is such a leaf, or a view of one" if "a view of a leaf" in refusal.message else "{} is such a leaf",
        "a leaf is where gradients are collected, so autograd cannot record a change to it",
        "to set or update its value, write under `torch.no_grad()`; a buffer to be filled needs no `requires_grad`",
    )
    record = record_of(tensor) if tensor is not None else None
    made = locate(record.made, "the leaf is created here", with_stack=False) if record and record.made else None
    return replace(finding, made=made, origin=constructor_of(refusal.call))
