"""Picks the explanation for an operation that torch refused; `leaf-write` and `inference-tensor` are here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inplace_lens.findings import Finding, Kind, Severity
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.cut import locate_grad_switch
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.naming import called_name, find_live, written_name
from inplace_lens.tracer.explain.overlapping import SELF_OVERLAP, explain_expanded_write, explain_overlap_with_input
from inplace_lens.tracer.explain.refusal import Refusal
from inplace_lens.tracer.explain.story import Subject, constructor_of
from inplace_lens.tracer.explain.views import BASE_WRITTEN, explain_used_view, explain_view_write
from inplace_lens.tracer.recording.stacks import here, site_of
from inplace_lens.tracer.recording.storages import WritingCall, record_of, tensors_in
from inplace_lens.tracer.recording.writes import OpenWrite, is_parameter


def explain_refusal(
    message: str, operation: str, args: Any, kwargs: dict[str, Any], opened: OpenWrite | None
) -> list[Finding]:
    explain = next((explain for words, explain in _EXPLANATIONS if words in message), None)
    if explain is None or internals.is_being_compiled() or (operation in ("grad", "backward") and opened is None):
        return []
    inputs = list(tensors_in((*args, *kwargs.values())))
    stack = here()
    call = opened.call if opened else WritingCall(operation, stack, site_of(stack), occurrence=0)
    targets = [tensor for tensor, _, _ in opened.targets] if opened else []
    finding = explain(Refusal(message, call, targets or inputs, inputs))
    return [replace(finding, observed=True, error=message)] if finding else []


def _leaf_write(refusal: Refusal) -> Finding:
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


def _inference_tensor(refusal: Refusal) -> Finding | None:
    is_saved = "cannot be saved" in refusal.message
    tensor = next((tensor for tensor in refusal.inputs if tensor.is_inference()), None)
    record = record_of(tensor) if tensor is not None else None
    live = find_live(record)
    name = (None if is_saved else written_name(refusal.call)) or (live[0] if live else None)
    subject = Subject(tensor, record, None)
    subject.name = name
    use = "must keep it for backward" if is_saved else "updates it outside inference mode"
    used = locate(refusal.call.stack, f"{called_name(refusal.call.stack) or 'this line'} {use}")
    made = record.made if record else None
    switch = "everything made under this is an inference tensor"
    what = "is later saved for backward" if is_saved else "is later updated outside inference mode"
    return Finding(
        Kind.INFERENCE_TENSOR,
        Severity.ERROR,
        f"this makes an inference tensor that {what}" if made else f"an inference tensor {what}",
        cause=locate(made, f"{subject.with_shape()} is an inference tensor") if made else None,
        saved=used if is_saved else None,
        origin=locate_grad_switch(made, switch, ("inference_mode",)) if made else None,
        backward=None if is_saved else used,
        operation=refusal.call.operation,
        tensor=subject.info(),
        notes=("tensors made under `torch.no_grad()` have no such limit",),
    )


_EXPLANATIONS: tuple[tuple[str, Callable[[Refusal], Finding | None]], ...] = (
    ("leaf Variable that requires grad", _leaf_write),
    (BASE_WRITTEN, explain_used_view),
    ("is being modified inplace", explain_view_write),
    (SELF_OVERLAP, explain_expanded_write),
    ("some elements of the input tensor and the written-to tensor", explain_overlap_with_input),
    ("Inference tensors cannot be saved", _inference_tensor),
    ("inference tensor outside InferenceMode", _inference_tensor),
)
