"""The user's own name for a tensor, from the variables of the live frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from inplace_lens.tracer import internals
from inplace_lens.tracer.recording.files import is_user_file
from inplace_lens.tracer.recording.regions import are_disjoint, region_of
from inplace_lens.tracer.recording.stacks import user_frame
from inplace_lens.tracer.recording.storages import StorageRecord, record_of

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 64
_MOST_LEVELS = 8


def find_live(record: StorageRecord | None, tensor: Tensor | None) -> tuple[str, Tensor] | None:
    """The shortest way from a live variable to the memory of `tensor`. No property or other user code is run."""
    level = list(_live_variables())
    seen: set[int] = set()
    found = []
    for _ in range(_MOST_LEVELS):
        following: list[tuple[str, Any]] = []
        for name, value in level:
            if isinstance(value, Tensor):
                if record is not None and record_of(value) is record and not _lies_apart(value, tensor):
                    found.append((name, value))
                elif type(value) in (Tensor, nn.Parameter) and internals.base_of(value) is None and value.is_leaf:
                    following.append((f"{name}.grad", value.grad))
            elif id(value) not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(id(value))
                following.extend(_members(name, value))
        # A parameter's path in its module says more than a loop variable that happens to hold it.
        if named := [entry for entry in found if "." in entry[0] or not isinstance(entry[1], nn.Parameter)]:
            found = named
            break
        level = following
    return min(found, key=lambda entry: internals.base_of(entry[1]) is not None, default=None)


def _lies_apart(one: Tensor, other: Tensor | None) -> bool:
    """Parameters that are cut from one flat buffer share a storage, and must not get each other's names."""
    first, second = region_of(one), region_of(other) if other is not None else None
    if first is None or second is None or first == second:
        return False
    return are_disjoint(first.byte_span(), second.byte_span())


def _live_variables() -> Iterator[tuple[str, Any]]:
    frame = user_frame()
    while frame is not None:
        if is_user_file[frame.f_code.co_filename]:
            variables = {**frame.f_globals, **frame.f_locals}
            yield from ((name, value) for name, value in variables.items() if not name.startswith("_"))
        frame = frame.f_back


def _members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if kind in (list, tuple):
        yield from ((f"{name}[{index}]", item) for index, item in enumerate(value[:_MOST_ITEMS]))
    elif kind is dict:
        items = itertools.islice(value.items(), _MOST_ITEMS)
        yield from ((f"{name}[{key!r}]", item) for key, item in items if type(key) in (str, int))
    elif issubclass(kind, nn.Module):
        for key, item in internals.registered_in(value):
            yield (f"{name}[{key}]" if key.isdigit() else f"{name}.{key}"), item
        yield from ((f"{name}.{key}", item) for key, item in vars(value).items() if not key.startswith("_"))
    elif kind.__dictoffset__ and not kind.__module__.startswith(("builtins", "torch", "inplace_lens", "_pytest")):
        attributes = object.__getattribute__(value, "__dict__")
        yield from ((f"{name}.{key}", item) for key, item in attributes.items() if not str(key).startswith("_"))
