"""The parts that findings about a write share: its location, the writes that followed, and what to say of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from torch import Tensor

from inplace_lens.findings import Location, TensorInfo, Write
from inplace_lens.findings.model import WRITES_IN_PLACE
from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.locations import blamed_call, is_in_compiled_code, locate
from inplace_lens.tracer.explain.naming import (
    assigned_name,
    called_name,
    mentions,
    node_name,
    operation_of,
    shape_of,
    written_name,
)
from inplace_lens.tracer.explain.slots import Saved
from inplace_lens.tracer.explain.syntax import spot_of
from inplace_lens.tracer.explain.variables import find_live
from inplace_lens.tracer.recording.stacks import Stack, position_of
from inplace_lens.tracer.recording.storages import LoggedWrite, StorageRecord, WritingCall

THOROUGH_ADVICE = 'run again with `--thorough` (in launch.json: "thorough": true) to look for the exact line'


class Subject:
    """The tensor that a finding is about, as the user knows it."""

    def __init__(self, tensor: Tensor | None, record: StorageRecord | None, write: LoggedWrite | None) -> None:
        written = written_name(write.call) if write else None
        self.parameter = bool(write and write.parameter)
        live = find_live(record, tensor)
        self.name = written or (live[0] if live else None)
        self.other_name = live[0] if live and self.parameter and live[0] != self.name and "." in live[0] else None
        base = internals.base_of(tensor) if tensor is not None else None
        self.is_view = base is not None and not self.parameter
        # What was saved may be a slice or a transpose; the user knows the shape of their own variable.
        self.shown = base if self.parameter and base is not None else tensor
        self.is_shown_by_name = not self.is_view
        if live and (self.parameter or live[0] == self.name):
            self.shown, self.is_shown_by_name = live[1], True

    def __str__(self) -> str:
        if self.name is None:
            return "a parameter" if self.parameter else "the tensor"
        return f"`{self.name}`" + (f" (`{self.other_name}`)" if self.other_name else "")

    def info(self, saved_name: str | None = None, versions: tuple[int, int] | None = None) -> TensorInfo:
        dtype = str(self.shown.dtype).removeprefix("torch.") if self.shown is not None else None
        shape = shape_of(self.shown) if self.shown is not None else None
        return TensorInfo(self.name, saved_name, dtype, shape, self.parameter, *(versions or (None, None)))

    def with_shape(self) -> str:
        info = self.info()
        if info.shape is None or not self.is_shown_by_name:
            return str(self)
        facts = f"{info.dtype} {list(info.shape)}"
        return f"`{self.name}` (`{self.other_name}`, {facts})" if self.other_name else f"{self} ({facts})"


def locate_write(call: WritingCall, label: str, with_stack: bool = True) -> Location:
    spot = spot_of(blamed_call(call.stack)) if call.whole_statement else None
    return spot.locate(spot.statement, call.stack, label) if spot else locate(call.stack, label, with_stack)


def locate_save(stack: Stack, saved: Saved | None, subject: Subject) -> tuple[Location, str | None]:
    """The saving line, and the name under which it had the tensor if that is certain."""
    saver = called_name(stack) or (f"`{node_name(saved.node)}`" if saved else "this line")
    name = None
    if saved is not None and saved.is_output:
        name = assigned_name(stack)
        what = f"its result, `{name}`," if name else "its result"
    elif subject.name and mentions(stack, subject.name):
        name, what = subject.name, f"`{subject.name}`"
    elif subject.parameter:
        what = f"`{subject.other_name}`" if subject.other_name else str(subject)
    else:
        what = f"a view of {subject}" if subject.is_view and subject.name else "one of its inputs"
    return locate(stack, f"{saver} keeps {what} for backward"), name


def merged_writes(writes: Iterable[LoggedWrite]) -> tuple[Write, ...]:
    groups: dict[object, list[LoggedWrite]] = {}
    for write in writes:
        site = write.call.site
        groups.setdefault((id(site.code), position_of(site.code, site.offset)[0], write.via), []).append(write)
    return tuple(_merged(group) for group in groups.values())


def _merged(group: list[LoggedWrite]) -> Write:
    first = group[0]
    before, after = (None, None) if first.via else (first.before, max(write.after for write in group))
    location = locate_write(first.call, "", with_stack=False)
    # `x[i] += y` is two calls, and one execution of its line.
    count = sum(write.count for write in group if write.call.site is first.call.site)
    return Write(location, operation_of(first.call), before, after, count)


def constructor_of(call: WritingCall) -> Location | None:
    if call.constructor is None:
        return None
    option = "max_norm" if call.operation.startswith("embedding") else "inplace=True"
    return locate(call.constructor, f"`{option}` {WRITES_IN_PLACE}")


def writer_notes(call: WritingCall) -> Iterator[str]:
    """Why this line counts as a write, where it does not look like one."""
    operation = operation_of(call)
    if operation == "optimizer.step":
        yield "`optimizer.step()` is the in-place operation: it overwrites every parameter that it updates"
    elif operation == "load_state_dict":
        yield "`load_state_dict` is the in-place operation: it copies into the existing parameters and buffers"
    elif operation == "backward":
        yield "`backward()` is the in-place operation: it adds each new gradient into the existing `.grad`"
    elif operation.startswith("embedding"):
        yield "with `max_norm`, each lookup is an in-place operation: it rescales rows of the table"
    elif operation == "TorchScript" or is_in_compiled_code(call.stack):
        kind = "TorchScript" if operation == "TorchScript" else "compiled code"
        yield f"the write happens inside {kind} that this line calls; run it uncompiled to get the exact line"
