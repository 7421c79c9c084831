"""`saved-overwritten` and `stale-graph`: torch found a saved tensor at a newer version than it saved."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from inplace_lens.findings import Finding, Kind, Location, Severity
from inplace_lens.tracer.explain.carried import carrying_line, retaining_pass
from inplace_lens.tracer.explain.conflicts import Conflict, conflicts_in
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import blamed_call, locate, replay_of
from inplace_lens.tracer.explain.naming import operation_of
from inplace_lens.tracer.explain.provenance import provenance
from inplace_lens.tracer.explain.slots import mismatch_in
from inplace_lens.tracer.explain.story import (
    THOROUGH_ADVICE,
    Subject,
    constructor_of,
    locate_save,
    locate_write,
    merged_writes,
    writer_notes,
)
from inplace_lens.tracer.explain.syntax import spot_of
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.storages import LoggedWrite
from inplace_lens.tracer.recording.writes import is_parameter


def explain_overwritten(message: str, graph: Graph, backward: BackwardPass, thorough: bool) -> list[Finding]:
    """Every conflict in the graph, the one that raised first."""
    raised = mismatch_in(message)
    conflicts = conflicts_in(graph, raised)
    findings, seen = [], set()
    if not conflicts or conflicts[0].mismatch != raised:
        findings.append(_unlocated(backward))
    for conflict in conflicts:
        culprit = conflict.culprit()
        key = culprit.call.site if culprit else blamed_call(conflict.stamp.stack) if conflict.stamp else None
        if key not in seen:
            seen.add(key)
            findings.append(_finding(conflict, culprit, graph, backward, thorough))
    return findings


def _unlocated(backward: BackwardPass) -> Finding:
    return Finding(
        Kind.SAVED_OVERWRITTEN,
        Severity.ERROR,
        "a tensor that backward needs was overwritten where the tracer could not see it",
        cause=None,
        backward=locate(backward.stack),
        notes=("the operation that saved it does not show its tensors; it may be in native code, or before tracing",),
    )


def _finding(
    conflict: Conflict, culprit: LoggedWrite | None, graph: Graph, backward: BackwardPass, thorough: bool
) -> Finding:
    saved, mismatch, stamp = conflict.saved, conflict.mismatch, conflict.stamp
    subject = Subject(saved.tensor, conflict.record, culprit)
    # A saved output comes without its node, and so looks like a leaf.
    subject.parameter |= saved.tensor is not None and is_parameter(saved.tensor) and not saved.is_output
    save, saved_name = locate_save(stamp.stack, saved, subject) if stamp else (None, None)
    made, views = provenance(conflict.saved, conflict.record, graph)
    later = conflict.later_writes()
    finding = Finding(
        Kind.STALE_GRAPH if subject.parameter else Kind.SAVED_OVERWRITTEN,
        Severity.ERROR,
        "this write changes a tensor that backward still needs",
        cause=None,
        saved=save,
        backward=locate(backward.stack),
        tensor=subject.info(saved_name, (mismatch.expected, mismatch.version)),
        writes=merged_writes([culprit, *(write for write in later if write is not culprit)] if culprit else later),
        made=made,
        views=views,
        graph_path=graph.steps_to(saved.node),
    )
    if culprit is None:
        return _bracketed(finding, conflict, thorough)
    call = culprit.call
    moved = f"went from version {culprit.before} to {culprit.before + 1 if culprit.count > 1 else culprit.after}"
    finding = replace(
        finding,
        cause=locate_write(call, f"{subject.with_shape()} {moved}"),
        origin=constructor_of(call),
        operation=operation_of(call),
        notes=(*writer_notes(call), *_misconceptions(culprit, subject)),
        replay=replay_of(call),
    )
    return _as_stale_graph(finding, conflict, culprit, graph, backward) if subject.parameter else finding


def _misconceptions(culprit: LoggedWrite, subject: Subject) -> Iterator[str]:
    spot = spot_of(blamed_call(culprit.call.stack))
    statement = spot.statement if spot else None
    if subject.is_view and subject.name:
        yield f"all views of {subject} share one version counter, so a write to any part of it counts for all"
    if isinstance(statement, ast.Assign) and ast.unparse(statement.value).endswith(".clone()"):
        yield f"the `clone()` on line {statement.lineno} copies the value being written, so it cannot help"
    if isinstance(statement, ast.AugAssign) and not subject.parameter:
        yield "on a tensor, `x += y` and its like write in place; `x = x + y` makes a new tensor"


def _bracketed(finding: Finding, conflict: Conflict, thorough: bool) -> Finding:
    """The counter moved unseen: somewhere after the save, and before the next line that we know of."""
    following = conflict.tracked_writes()
    end: Location | None = finding.backward
    if following:
        end = locate_write(following[0].call, "it had changed before this write")
    return replace(
        finding,
        message="a tensor that backward still needs was overwritten where the tracer could not see it",
        between=(replace(finding.saved, label=""), end) if finding.saved and end else None,
        notes=(
            "the tracer does not see native extensions, `set_`, sparse tensors, or threads older than itself",
            *([] if thorough else [THOROUGH_ADVICE]),
        ),
    )


def _as_stale_graph(
    finding: Finding, conflict: Conflict, culprit: LoggedWrite, graph: Graph, backward: BackwardPass
) -> Finding:
    node = conflict.saved.node
    carrier = carrying_line(graph, node, culprit.call.time)
    retainer = retaining_pass(node, backward, carrier is not None)
    notes = list(finding.notes)
    if retainer is not None and carrier is not None:
        notes.append(
            "`retain_graph=True` only hid the problem: without it, torch would say that this graph is being used twice"
        )
    return replace(
        finding,
        message="this update changes weights between a forward pass and its backward",
        origin=finding.origin or carrier,
        retained=retainer and locate(retainer.stack, "`retain_graph=True` lets the old graph live on"),
        notes=tuple(notes),
    )
