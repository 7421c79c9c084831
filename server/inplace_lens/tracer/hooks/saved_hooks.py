"""Saved-tensor hooks, and so non-reentrant checkpointing, switch torch's version check off. We check in its place."""

from __future__ import annotations

from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from inplace_lens.findings import Finding
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.untracked import explain_hooked
from inplace_lens.tracer.patches import Function
from inplace_lens.tracer.recording.mode import hide_tracer_frames
from inplace_lens.tracer.recording.stacks import Stack, here
from inplace_lens.tracer.recording.storages import StorageRecord, record_of
from inplace_lens.tracer.recording.timeline import Epoch, timeline
from inplace_lens.tracer.recording.writes import is_parameter
from inplace_lens.tracer.session import Session


class Save(NamedTuple):
    record: StorageRecord
    version: int
    epoch: Epoch
    stack: Stack


class Packed(NamedTuple):
    value: Any
    save: Save | None


def install(session: Session) -> None:
    def checking(push: Function) -> Function:
        def push_hooks(pack: Function, unpack: Function) -> Any:
            # The compiler inlines hooks that are graphs, and finds them by type.
            if is_dynamo_compiling() or isinstance(pack, nn.Module) or internals.is_being_compiled():
                result = push(pack, unpack)
            else:
                result = push(*_checked_hooks(session, pack, unpack))
            _count_hooks(1)
            return result

        return push_hooks

    def counting(pop: Function) -> Function:
        def pop_hooks() -> Any:
            _count_hooks(-1)
            return pop()

        return pop_hooks

    session.patches.wrap(*internals.patch_point("saved hooks on"), checking)
    session.patches.wrap(*internals.patch_point("saved hooks off"), counting)


def _count_hooks(change: int) -> None:
    if not is_dynamo_compiling():
        timeline.saved_hooks = max(0, timeline.saved_hooks + change)
        timeline.tick()


def _checked_hooks(session: Session, pack: Function, unpack: Function) -> tuple[Function, Function]:
    is_checkpoint = getattr(unpack, "__module__", None) == "torch.utils.checkpoint"

    def checked_pack(tensor: Tensor) -> Packed:
        try:
            value = pack(tensor)
        except BaseException as error:
            hide_tracer_frames(error)
            raise
        return Packed(value, session.shielded(_note_save, tensor, value, is_checkpoint))

    def checked_unpack(packed: Packed) -> Any:
        try:
            tensor = unpack(packed.value)
        except BaseException as error:
            hide_tracer_frames(error)
            raise
        if session.active and packed.save is not None:
            session.found(session.shielded(_check, session, packed.save, tensor, is_checkpoint) or ())
        return tensor

    return checked_pack, checked_unpack


def _note_save(tensor: Tensor, packed: Any, is_checkpoint: bool) -> Save | None:
    record = record_of(tensor)
    if record is None or tensor.is_inference():
        return None
    record.exposed = True
    save = Save(record, internals.version_of(tensor), timeline.current_epoch(), here())
    if is_checkpoint and isinstance(packed, Tensor) and not is_parameter(tensor):
        # Recomputation: this very tensor will come out of the outer hook's unpack.
        record.remember("recomputed", packed, save[1:])
    return save


def _check(session: Session, save: Save, tensor: Any, is_checkpoint: bool) -> list[Finding]:
    record = record_of(tensor) if isinstance(tensor, Tensor) else None
    if record is None:
        return []
    recomputed = record.take("recomputed", tensor) if is_checkpoint else None
    if recomputed is not None:
        save = Save(record, *recomputed)
    elif record is not save.record:
        # The hooks kept a copy.
        return []
    # An in-place operation saves its own result, and is logged only afterwards.
    writes = [w for w in record.writes_after(save.epoch.time) if w.via or w.counter or w.before >= save.version]
    via = "checkpoint" if is_checkpoint else "hooks"
    return explain_hooked(tensor, save.stack, writes, via, session.blamed) if writes else []
