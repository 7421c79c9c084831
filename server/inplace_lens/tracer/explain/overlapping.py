"""`overlapping-write`: a write to an expanded tensor, or to memory that the operation also reads."""

from __future__ import annotations

from dataclasses import replace

from torch import Tensor

from inplace_lens.findings import Finding, Kind, Location
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.refusal import Refusal
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.regions import is_expanded
from inplace_lens.tracer.recording.stacks import site_of
from inplace_lens.tracer.recording.stamps import WRITE_STAMP
from inplace_lens.tracer.recording.storages import WritingCall, record_of

SELF_OVERLAP = "more than one element of the written-to tensor refers to a single memory location"
_EXPANDED_MESSAGE = "this writes to an expanded tensor, whose elements share memory"
_EXPANDED_LABEL = "no copy is made, so many elements are one memory location"


def _expand_of(tensor: Tensor | None) -> Location | None:
    record = record_of(tensor) if tensor is not None else None
    return locate(record.expanded, _EXPANDED_LABEL) if record and record.expanded else None


def explain_expanded_write(refusal: Refusal) -> Finding:
    tensor = refusal.pick(is_expanded)
    advice = "`clone()` after the `expand`, or `repeat` in its place, gives each element its own memory"
    finding = refusal.write_finding(
        Kind.OVERLAPPING_WRITE, _EXPANDED_MESSAGE, tensor, "{} is the expanded tensor", advice
    )
    return replace(finding, origin=_expand_of(tensor))


def explain_overlap_with_input(refusal: Refusal) -> Finding:
    return refusal.write_finding(
        Kind.OVERLAPPING_WRITE,
        "this write reads from memory that it is overwriting",
        refusal.tensors[0] if refusal.tensors else None,
        "{} overlaps an operand of the same operation",
        "the result would depend on the order of the elements: `clone()` the operand or the index that overlaps",
    )


def explain_masked_writes(graph: Graph, backward: BackwardPass) -> list[Finding]:
    """torch only warns at a masked write to an expanded tensor, and fails when backward repeats it."""
    findings = []
    for node in graph.newest_first():
        write_stamp, stamp = node.metadata.get(WRITE_STAMP), graph.stamp(node)
        if write_stamp is None or not write_stamp.to_expanded or stamp is None:
            continue
        record = write_stamp.record
        call = next((write.call for write in record.writes if write.call.stack is stamp.stack), None)
        call = call or WritingCall("__setitem__", stamp.stack, site_of(stamp.stack), occurrence=0)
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
