"""Dataclasses to JSON values and back. Unknown keys are ignored, so a newer report still opens."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")


class ShapeError(ValueError):
    """A JSON value is not what its field holds."""


def encode(value: object) -> Any:
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, (tuple, list)):
        return [encode(item) for item in value]
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    return value


def decode(cls: type[T], data: object, where: str) -> T:
    """Build `cls` from `data`; `where` names the value in an error."""
    return typing.cast(T, _decode(cls, data, where))


def _decode(hint: Any, data: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return None if data is None else _decode(arguments[0], data, where)
    if origin is tuple:
        _expect(data, list, where)
        hints = [arguments[0]] * len(data) if arguments[-1] is ... else arguments
        if len(hints) != len(data):
            raise ShapeError(f"{where} should hold {len(hints)} items, not {len(data)}")
        return tuple(_decode(hints[index], item, f"{where}[{index}]") for index, item in enumerate(data))
    if origin is dict:
        _expect(data, dict, where)
        return {key: _decode(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if dataclasses.is_dataclass(hint):
        return _decode_dataclass(hint, data, where)
    if issubclass(hint, Enum):
        if data not in [member.value for member in hint]:
            raise ShapeError(f"{where} has the unknown value {data!r}")
        return hint(data)
    _expect(data, hint, where)
    return data


def _decode_dataclass(cls: Any, data: Any, where: str) -> Any:
    _expect(data, dict, where)
    hints, values = _field_types(cls), {}
    for field in dataclasses.fields(cls):
        if field.name in data:
            values[field.name] = _decode(hints[field.name], data[field.name], f"{where}.{field.name}")
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ShapeError(f"{where} has no {field.name!r}")
    return cls(**values)


_field_types = functools.cache(typing.get_type_hints)
_JSON_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


def _expect(data: object, expected: type, where: str) -> None:
    if not isinstance(data, expected):
        raise ShapeError(f"{where} should be {_JSON_NAMES.get(expected, expected.__name__)}")
