"""Operations that torch refuses on the spot: `leaf-write`, `view-write`, `overlapping-write`, `inference-tensor`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from inplace_lens.findings import Finding, Kind, Location, Severity
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.cut import locate_grad_switch
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import locate, replay_of
from inplace_lens.tracer.explain.naming import called_name, find_live, is_direct, node_name, operation_of, written_name
from inplace_lens.tracer.explain.story import Subject, constructor_of, writer_notes
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.regions import is_expanded
from inplace_lens.tracer.recording.stacks import Stack, here, site_of
from inplace_lens.tracer.recording.stamps import STAMP, WRITE_STAMP
from inplace_lens.tracer.recording.storages import LoggedWrite, WritingCall, record_of, tensors_in
from inplace_lens.tracer.recording.writes import OpenWrite, is_parameter

SELF_OVERLAP = "more than one element of the written-to tensor refers to a single memory location"
_EXPANDED_MESSAGE = "this writes to an expanded tensor, whose elements share memory"
_EXPANDED_LABEL = "no copy is made, so many elements are one memory location"
_SPLITTING_NODES = ("Split", "SplitWithSizes", "Unbind")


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


def _view_reason(message: str) -> str:
    if "multiple views" in message:
        return "one of several views that a single call returned"
    if "custom Function" in message:
        hooked = "BackwardHook" in message
        return "a view that a module's backward hook returned" if hooked else "a view that a custom Function returned"
    return "a view that was made under " + ("`inference_mode`" if "inference mode" in message else "`no_grad`")


def _view_write(refusal: Refusal) -> Finding:
    tensor = refusal.pick(lambda tensor: internals.base_of(tensor) is not None)
    reason = _view_reason(refusal.message)
    finding = refusal.write_finding(
        Kind.VIEW_WRITE,
        f"this writes to {reason}, which autograd forbids",
        tensor,
        "{} is such a view",
        "autograd cannot rewrite the history of this view: compute a new tensor, or `clone()` the view first",
    )
    stack = _where_viewed(tensor) if tensor is not None else None
    view = locate(stack, f"this gives {reason}") if stack else None
    same_line = view is None or (finding.cause is not None and view.place == finding.cause.place)
    origin = (constructor_of(refusal.call) if same_line else None) or view
    return replace(finding, origin=origin, views=(view,) if view else ())


def _where_viewed(tensor: Tensor) -> Stack | None:
    try:
        node: Any = tensor.grad_fn
    except RuntimeError:
        node = None
    while node is not None:
        if node_name(node) in _SPLITTING_NODES or hasattr(node, "saved_tensors"):
            stamp = node.metadata.get(STAMP)
            return stamp[2] if stamp else None
        node = node.next_functions[0][0] if node.next_functions else None
    noted = _noted_view(tensor)
    return noted[0] if noted else None


def _noted_view(tensor: Tensor) -> tuple[Stack, int] | None:
    """Where and at which version a view was made that has no node to say so."""
    record = record_of(tensor)
    return record.restricted_view(tensor) if record else None


def _base_of_view_written(refusal: Refusal) -> Finding | None:
    """torch notices only when the view is next used; the write came earlier."""
    for tensor in refusal.inputs:
        try:
            tensor.grad_fn  # noqa: B018
        except RuntimeError:
            record = record_of(tensor)
            break
    else:
        return None
    stack, viewed_at = _noted_view(tensor) or (None, None)
    message = f"this writes to the base of {_view_reason(refusal.message)}, and that view is used afterwards"
    used = locate(refusal.call.stack, "the view is used again")
    view = locate(stack, f"this gives {_view_reason(refusal.message)}") if stack else None
    writes = [w for w in record.writes if w.before == viewed_at and w.before != w.after] if record else []
    if not writes:
        message = f"the base of {_view_reason(refusal.message)} was written before this use of the view"
        between = (view, used) if view else None
        return Finding(Kind.VIEW_WRITE, Severity.ERROR, message, None, origin=view, backward=used, between=between)
    earlier = replace(refusal, call=writes[0].call)
    finding = earlier.write_finding(Kind.VIEW_WRITE, message, None, "{} shares its memory with the view")
    return replace(finding, origin=view, backward=used, views=(view,) if view else ())


def _expand_of(tensor: Tensor | None) -> Location | None:
    record = record_of(tensor) if tensor is not None else None
    return locate(record.expanded, _EXPANDED_LABEL) if record and record.expanded else None


def _expanded_write(refusal: Refusal) -> Finding:
    tensor = refusal.pick(is_expanded)
    advice = "`clone()` after the `expand`, or `repeat` in its place, gives each element its own memory"
    finding = refusal.write_finding(
        Kind.OVERLAPPING_WRITE, _EXPANDED_MESSAGE, tensor, "{} is the expanded tensor", advice
    )
    return replace(finding, origin=_expand_of(tensor))


def _overlap_with_input(refusal: Refusal) -> Finding:
    return refusal.write_finding(
        Kind.OVERLAPPING_WRITE,
        "this write reads from memory that it is overwriting",
        refusal.tensors[0] if refusal.tensors else None,
        "{} overlaps an operand of the same operation",
        "the result would depend on the order of the elements: `clone()` the operand or the index that overlaps",
    )


def explain_expanded_writes(graph: Graph, backward: BackwardPass) -> list[Finding]:
    """torch only warns at a masked write to an expanded tensor, and fails when backward repeats it."""
    findings = []
    for node in sorted(graph.executed, key=internals.sequence_of, reverse=True):
        write_stamp, stamp = node.metadata.get(WRITE_STAMP), graph.stamp(node)
        if write_stamp is None or not write_stamp.to_expanded or stamp is None:
            continue
        record = write_stamp.record
        call = next((write.call for write in record.writes if write.call.stack is stamp[2]), None)
        call = call or WritingCall("__setitem__", stamp[2], site_of(stamp[2]), occurrence=0)
        finding = Refusal("", call, [], []).write_finding(
            Kind.OVERLAPPING_WRITE,
            _EXPANDED_MESSAGE,
            None,
            "{} is the expanded tensor",
            "torch only warns at this write; it fails in backward, even if the mask selects nothing",
        )
        findings.append(
            replace(
                finding,
                origin=locate(record.expanded, _EXPANDED_LABEL),
                backward=locate(backward.stack),
                graph_path=graph.steps_to(node),
            )
        )
    return findings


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
    ("base or another view of its base has been modified", _base_of_view_written),
    ("is being modified inplace", _view_write),
    (SELF_OVERLAP, _expanded_write),
    ("some elements of the input tensor and the written-to tensor", _overlap_with_input),
    ("Inference tensors cannot be saved", _inference_tensor),
    ("inference tensor outside InferenceMode", _inference_tensor),
)
