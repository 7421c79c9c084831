"""Checks JSON against the shape that debugpy expects: on a value of the wrong type, pydevd often never answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inplace_lens.findings import UserError

_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


@dataclass(frozen=True)
class Values:
    """An object with any keys, whose values all have one shape or are null."""

    shape: Any


def check_shape(value: object, shape: Any, name: str) -> None:
    """Raise `UserError`, naming the value at fault, unless `value` has the shape.

    A shape is a type, a set of allowed texts, `[item shape]`, a tuple of alternatives, `Values`, or a dict of
    shapes by key. There a key that ends in "?" may be absent or null, and keys not listed are free.
    """
    if isinstance(shape, tuple):
        fitting = [option for option in shape if _fits(value, option)]
        if not fitting:
            raise UserError(f"`{name}` should be {' or '.join(map(_describe, shape))}.")
        check_shape(value, fitting[0], name)
    elif not _fits(value, shape):
        raise UserError(f"`{name}` should be {_describe(shape)}.")
    elif isinstance(value, list) and isinstance(shape, list):
        for index, item in enumerate(value):
            check_shape(item, shape[0], f"{name}[{index}]")
    elif isinstance(value, dict) and isinstance(shape, Values):
        for key, item in value.items():
            if item is not None:
                check_shape(item, shape.shape, f"{name}.{key}")
    elif isinstance(value, dict) and isinstance(shape, dict):
        check_keys(value, shape, f"{name}.")


def check_keys(values: Mapping[str, object], shapes: Mapping[str, Any], prefix: str = "") -> None:
    for marked_key, shape in shapes.items():
        key = marked_key.removesuffix("?")
        if values.get(key) is not None:
            check_shape(values[key], shape, prefix + key)
        elif key == marked_key:
            raise UserError(f"`{prefix}{key}` is missing: it should be {_describe(shape)}.")


def _fits(value: object, shape: Any) -> bool:
    if isinstance(shape, set):
        return isinstance(value, str) and value in shape
    return type(value) is _outer_type(shape)


def _describe(shape: Any) -> str:
    if isinstance(shape, set):
        return "one of " + ", ".join(f'"{word}"' for word in sorted(shape))
    return _NAMES[_outer_type(shape)]


def _outer_type(shape: Any) -> type:
    if isinstance(shape, Values):
        return dict
    return shape if isinstance(shape, type) else type(shape)
