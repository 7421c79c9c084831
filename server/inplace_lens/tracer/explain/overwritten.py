"""`saved-overwritten` and `stale-graph`: torch found a saved tensor at a newer version than it saved."""

from __future__ import annotations

import ast
import gc
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inplace_lens.findings import Finding, Kind, Location, Severity
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.carried import carrying_line, retaining_pass
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import blamed_call, locate, replay_of
from inplace_lens.tracer.explain.naming import operation_of
from inplace_lens.tracer.explain.provenance import provenance
from inplace_lens.tracer.explain.slots import Mismatch, Saved, mismatch_in, saved_in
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
from inplace_lens.tracer.recording.regions import region_of
from inplace_lens.tracer.recording.stamps import WRITE_STAMP, WRITTEN_INSIDE, Stamp
from inplace_lens.tracer.recording.storages import LoggedWrite, StorageRecord, record_of
from inplace_lens.tracer.recording.writes import is_parameter


@dataclass
class Conflict:
    saved: Saved
    mismatch: Mismatch
    record: StorageRecord | None
    stamp: Stamp | None

    def later_writes(self) -> list[LoggedWrite]:
        """The writes since the save, on the saved tensor's own version counter or on none."""
        if self.record is None:
            return []
        tensor = self.saved.tensor
        counter = self.record.counter(tensor) if tensor is not None else None
        since = self.stamp[0].time if self.stamp else -1
        writes = []
        for write in self.record.writes:
            if write.counter is not counter or write.before == write.after:
                is_later = write.call.time > since >= 0
            else:
                is_later = write.after > self.mismatch.expected and (
                    not self.record.exposed or write.call.time >= since
                )
            if is_later:
                writes.append(write)
        return writes

    def tracked_writes(self) -> list[LoggedWrite]:
        tensor = self.saved.tensor
        counter = self.record.counter(tensor) if self.record and tensor is not None else None
        return [write for write in self.later_writes() if write.counter is counter and write.before != write.after]

    def culprit(self) -> LoggedWrite | None:
        """The write that took the tensor from the expected version to the next. None if we did not see it."""
        expected = self.mismatch.expected
        if inside := self.saved.node.metadata.get(WRITTEN_INSIDE):
            write = LoggedWrite(inside, expected, parameter=False)
            write.after = self.mismatch.version
            return write
        candidates = [
            w for w in self.tracked_writes() if w.before == expected or (w.before < expected and w.count == 1)
        ]
        if len(candidates) > 1 and self.saved.tensor is not None and (region := region_of(self.saved.tensor)):
            # Parameters that share one flat buffer each count their own versions.
            candidates = [w for w in candidates if w.region is None or w.region.overlaps(region)] or candidates
        return candidates[0] if candidates else None


def explain_overwritten(message: str, graph: Graph, backward: BackwardPass, thorough: bool) -> list[Finding]:
    """Every conflict in the graph, the one that raised first."""
    raised = mismatch_in(message)
    conflicts = list(_visible_conflicts(graph))
    if raised is not None and not any(conflict.mismatch == raised for conflict in conflicts):
        conflicts += _hidden_conflicts(graph, raised)
    # The engine runs the newest node first.
    conflicts.sort(key=lambda conflict: (conflict.mismatch != raised, -internals.sequence_of(conflict.saved.node)))
    findings, seen = [], set()
    if not conflicts or conflicts[0].mismatch != raised:
        findings.append(_unlocated(backward))
    for conflict in conflicts:
        culprit = conflict.culprit()
        key = culprit.call.site if culprit else blamed_call(conflict.stamp[2]) if conflict.stamp else None
        if key not in seen:
            seen.add(key)
            findings.append(_finding(conflict, culprit, graph, backward, thorough))
    return findings


def _visible_conflicts(graph: Graph) -> Iterator[Conflict]:
    for node in graph.executed:
        stamp = graph.stamp(node)
        for saved in saved_in(node, hooked=bool(stamp and stamp[0].hooked), failed=True):
            if mismatch := mismatch_in(saved.refusal):
                record = _only_match(mismatch, stamp) if saved.tensor is None else record_of(saved.tensor)
                yield Conflict(saved, mismatch, record, stamp)


def _only_match(mismatch: Mismatch, stamp: Stamp | None) -> StorageRecord | None:
    """Older releases of torch cannot hand over some stale views. The write is still known if just one call fits."""
    if stamp is None:
        return None
    fitting = [
        (record, write.call)
        for record in gc.get_objects()
        if type(record) is StorageRecord and record.writes and record.writes[-1].after == mismatch.version
        for write in record.writes_after(stamp[0].time)
        if write.before == mismatch.expected
    ]
    if len({call for _, call in fitting}) != 1:
        return None
    if len(fitting) == 1:
        return fitting[0][0]
    # Which of that call's tensors it was stays open, so the record must not lead to any one's name.
    anonymous = StorageRecord()
    anonymous.writes = fitting[0][0].writes
    return anonymous


def _hidden_conflicts(graph: Graph, raised: Mismatch) -> Iterator[Conflict]:
    """A write through a view hides what it saved inside a CopySlices node; its operands were noted instead."""
    for node in graph.executed:
        write_stamp = node.metadata.get(WRITE_STAMP)
        for record, version, shape in write_stamp.operands if write_stamp else ():
            reached = any(write.after == raised.version for write in record.writes)
            if reached and (shape, version) == (raised.shape, raised.expected):
                yield Conflict(Saved(node, "operand", None), raised, record, graph.stamp(node))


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
    subject.parameter |= saved.tensor is not None and is_parameter(saved.tensor) and not _is_output(saved)
    save, saved_name = locate_save(stamp[2], saved, subject) if stamp else (None, None)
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
        return _bracketed(finding, conflict, subject, thorough)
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


def _is_output(saved: Saved) -> bool:
    # A saved output comes without its node, and so looks like a leaf.
    return saved.slot.startswith("result")


def _misconceptions(culprit: LoggedWrite, subject: Subject) -> Iterator[str]:
    spot = spot_of(blamed_call(culprit.call.stack))
    statement = spot.statement if spot else None
    if subject.is_view and subject.name:
        yield f"all views of {subject} share one version counter, so a write to any part of it counts for all"
    if isinstance(statement, ast.Assign) and ast.unparse(statement.value).endswith(".clone()"):
        yield f"the `clone()` on line {statement.lineno} copies the value being written, so it cannot help"
    if isinstance(statement, ast.AugAssign) and not subject.parameter:
        yield "on a tensor, `x += y` and its like write in place; `x = x + y` makes a new tensor"


def _bracketed(finding: Finding, conflict: Conflict, subject: Subject, thorough: bool) -> Finding:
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
