"""`untracked-write`: a saved tensor changed, torch did not notice, and the gradients are silently wrong."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from inplace_lens.findings import Finding, Kind, Severity
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import locate, replay_of
from inplace_lens.tracer.explain.naming import operation_of
from inplace_lens.tracer.explain.provenance import provenance
from inplace_lens.tracer.explain.slots import CONTEXT_SLOT, Saved, is_read_by_backward, kept_on_context, saved_in
from inplace_lens.tracer.explain.story import Subject, locate_save, locate_write, merged_writes, writer_notes
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.regions import Region, private_computation, region_of, storage_bytes
from inplace_lens.tracer.recording.stacks import Site, Stack, here
from inplace_lens.tracer.recording.storages import LoggedWrite, record_of
from inplace_lens.tracer.recording.timeline import timeline

MESSAGE = "this write changes a tensor that backward still needs, and torch does not notice"
CONSEQUENCE = "no error is raised: backward uses the new values, so the gradients are wrong"
REASONS = {
    "data": "`.data` has a version counter of its own, so a write through it gets past torch's check",
    "fused": "a fused optimizer updates the parameters without changing their versions",
    "collective": "a collective writes its result into the tensor without changing its version",
    "batch_norm": "in training mode, batch norm updates its running statistics without changing their versions",
    "hooks": "torch does not check the version of a tensor that was saved under saved-tensor hooks",
    "checkpoint": "torch does not check the version of a tensor that was saved under non-reentrant checkpointing",
    "ctx": "torch checks the tensors given to `ctx.save_for_backward`, not those kept as attributes of `ctx`",
    "numpy": "a NumPy array shares its memory with the tensor, and torch cannot see writes to it",
    "native": "code outside torch wrote to the tensor's memory",
    "process": "another process wrote to the tensor's shared memory, and each process counts versions for itself",
    "fsdp": "FSDP gathers the updated shards into the saved weight before backward, and keeps its version",
}
_OFTEN_NO_CHANGE = ("clamp", "clip", "broadcast", "renorm", "nan_to_num")


def find_untracked_writes(graph: Graph, backward: BackwardPass, blamed: set[Site]) -> list[Finding]:
    """`blamed` holds the lines that have been reported, and gains the new ones."""
    findings = []
    for node in graph.newest_first():
        stamp = graph.stamp(node)
        if stamp is None or stamp.epoch.time >= timeline.last_suspect:
            continue
        for saved in (*saved_in(node, hooked=stamp.epoch.hooked), *kept_on_context(node)):
            record = record_of(saved.tensor) if saved.tensor is not None else None
            if saved.tensor is None or record is None or not record.writes or not is_read_by_backward(saved):
                continue
            writes = record.writes_after(stamp.epoch.time)
            # torch is about to raise on a stale tensor, and that error names the writes it could count.
            suspects = [write for write in writes if write.via] if saved.refusal else writes
            if not suspects or all(write.call.site in blamed for write in suspects):
                continue
            via = "ctx" if saved.slot == CONTEXT_SLOT else "data"
            if finding := _explain(saved.tensor, saved, stamp.stack, writes, suspects, via, blamed):
                made, views = provenance(saved, record, graph)
                where, steps = locate(backward.stack, "uses the new values"), graph.steps_to(node)
                findings.append(
                    replace(
                        finding, backward=where, iteration=backward.iteration, graph_path=steps, made=made, views=views
                    )
                )
    return findings


def explain_hooked(
    tensor: Tensor, saved_at: Stack, writes: list[LoggedWrite], via: str, blamed: set[Site]
) -> list[Finding]:
    """Called as a hook hands the tensor to backward."""
    # Recomputation updates the running statistics once more, and a training-mode backward never reads them.
    suspects = [write for write in writes if write.via != "batch_norm" and write.call.site not in blamed]
    finding = _explain(tensor, None, saved_at, writes, suspects, via, blamed) if suspects else None
    return [replace(finding, backward=locate(here(), "uses the new values"))] if finding else []


def _explain(
    tensor: Tensor,
    saved: Saved | None,
    saved_at: Stack,
    writes: list[LoggedWrite],
    suspects: list[LoggedWrite],
    via: str,
    blamed: set[Site],
) -> Finding | None:
    record, region = record_of(tensor), region_of(tensor)
    touching = [write for write in writes if _touches(write, tensor, region, id(record))]
    for write in touching:
        write.call.site.touches_saved = True
    compared = region is not None and all(write.old_bytes is not None and write.region for write in touching)
    # A write whose extent was not noted cannot be undone.
    compared = compared and all(write.storage is not None for write in writes)
    changing = _changing_writes(tensor, region, touching) if region and compared and touching else touching
    culprit = next((write for write in changing if write in suspects), None)
    if culprit is None or culprit.call.site in blamed:
        return None
    blamed.add(culprit.call.site)
    call, via = culprit.call, culprit.via or via
    operation = operation_of(call)
    notes = [REASONS[via], *writer_notes(call), CONSEQUENCE]
    doubtful = not (compared or culprit.seen_to_change) and any(word in operation for word in _OFTEN_NO_CHANGE)
    if doubtful:
        notes.append(
            "the values were not compared, and this write may have changed nothing; `--thorough` compares them"
        )
    subject = Subject(tensor, record, culprit)
    save, saved_name = locate_save(saved_at, saved, subject)
    return Finding(
        Kind.UNTRACKED_WRITE,
        Severity.HINT if doubtful else Severity.WARNING,
        MESSAGE,
        cause=locate_write(call, f"{subject.with_shape()} changes unnoticed"),
        saved=save,
        observed=True,
        operation=operation,
        via=via,
        tensor=subject.info(saved_name),
        writes=merged_writes(touching[touching.index(culprit) :]),
        notes=tuple(notes),
        replay=replay_of(call),
    )


def _touches(write: LoggedWrite, tensor: Tensor, region: Region | None, storage: int) -> bool:
    if write.assigned is not None and write.assigned != internals.address_of(tensor):
        return False
    if write.storage is None:
        # Logged before the storage was known to be exposed, so on the original counter.
        return False
    return write.storage == storage and (region is None or write.region is None or write.region.overlaps(region))


def _changing_writes(tensor: Tensor, region: Region, writes: list[LoggedWrite]) -> list[LoggedWrite]:
    """Undo the writes on a copy, newest first, to see which changed the saved part and whether that lasted."""
    changing = []
    with private_computation():
        current = storage_bytes(tensor)
        spans = [region.byte_span(), *(write.region.byte_span() for write in writes if write.region)]
        start, end = min(span[0] for span in spans), max(span[1] for span in spans)
        if end > len(current):
            # A sharding library has released the memory for now.
            return []
        scratch = current[start:end].clone()
        saved_part = region.bytes_in(scratch, start)
        for write in reversed(writes):
            if write.region is not None and write.old_bytes is not None:
                newer = saved_part.clone()
                write.region.without_repeats().bytes_in(scratch, start).copy_(write.old_bytes)
                if not torch.equal(newer, saved_part):
                    changing.append(write)
        return [] if torch.equal(saved_part, region.bytes_in(current)) else changing[::-1]
