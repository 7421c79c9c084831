"""Replacing attributes of torch and the standard library, and putting them back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

_ABSENT = object()
Function = Callable[..., Any]


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def replace(self, owner: Any, name: str, value: object) -> None:
        previous = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)

        def restore() -> None:
            # Somebody who wrapped our wrapper keeps theirs; ours does nothing once the session has stopped.
            if vars(owner).get(name) is not value:
                return
            if previous is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, previous)

        self.on_undo(restore)

    def wrap(self, owner: Any, name: str, make_wrapper: Callable[[Function], Function]) -> None:
        original = getattr(owner, name)
        wrapper = functools.update_wrapper(make_wrapper(original), original)
        if inspect.isfunction(original):
            # `getfullargspec` does not follow `__wrapped__`.
            vars(wrapper)["__signature__"] = inspect.signature(original)
        else:
            # `inspect` follows this link, and finds no signature or source behind it.
            del wrapper.__wrapped__
        self.replace(owner, name, wrapper)

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()
