"""Has attrs build each of lsprotocol's classes at its first use.

There are 554 and we use a few dozen. Building them all would take a third of the server's start-up.
"""

from __future__ import annotations

import sys
import threading
from importlib import import_module
from typing import Any

import attrs

_TYPES = "lsprotocol.types"
_building = threading.RLock()


def import_lsprotocol_lazily() -> None:
    """Call it before anything else imports lsprotocol, while there is only one thread."""
    if _TYPES in sys.modules:
        return
    define = attrs.define
    vars(attrs)["define"] = _defer
    try:
        import_module(_TYPES)
    finally:
        vars(attrs)["define"] = define
    # Or the first converter would build every class, to resolve its annotations.
    vars(import_module("lsprotocol._hooks"))["_resolved_forward_references"] = True


def is_built(cls: type) -> bool:
    return not isinstance(vars(cls)["__attrs_attrs__"], _FieldsOnDemand)


def _defer(cls: Any) -> Any:
    """A class is first used by making an instance or, as cattrs does, by asking for its fields."""

    def build_and_init(self: object, *arguments: object, **keywords: object) -> None:
        _build(cls)
        cls.__init__(self, *arguments, **keywords)

    cls.__init__, cls.__attrs_attrs__ = build_and_init, _FieldsOnDemand()
    return cls


class _FieldsOnDemand:
    def __get__(self, instance: object, cls: Any) -> Any:
        _build(cls)
        return cls.__attrs_attrs__


def _build(cls: type) -> None:
    with _building:
        if not is_built(cls):
            # With slots attrs would return a new class, and this one is already in annotations and tables.
            attrs.define(cls, slots=False, init=True)
            attrs.resolve_types(cls, sys.modules[_TYPES].ALL_TYPES_MAP, {})
