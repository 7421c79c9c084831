"""One call to probe, and how its arguments are named in the table."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

# Besides these, a number is just "number": splitting on sizes and dimensions would only fit the samples.
ZERO_MATTERS = {"p", "dropout_p", "dropout"}


@dataclass
class Sample:
    # Relative to `torch`: "exp", "Tensor.add_", "nn.functional.relu", "nn.Linear", "distributions.Normal.log_prob".
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    # For a module: its constructor's arguments by name.
    options: dict[str, Any] | None = None
    training: bool = True


def resolve(name: str) -> Any:
    return functools.reduce(getattr, name.split("."), torch)


def exists(name: str) -> bool:
    try:
        return callable(resolve(name))
    except AttributeError:
        return False


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_tensors(item, change) for item in value)
    return value


def python_parameters(function: Any) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def constructor_parameters(name: str) -> list[inspect.Parameter]:
    cls = resolve(name)
    # The recurrent layers take *args, and hand them to a base class that starts with `mode`.
    return python_parameters(torch.nn.RNNBase)[1:] if issubclass(cls, torch.nn.RNNBase) else python_parameters(cls)


@functools.cache
def signature(name: str) -> tuple[dict[str, int], dict[str, Any]]:
    """The position of each keyword, and the default of each slot. A slot is a position, or a keyword-only name."""
    if name.startswith("distributions."):
        return {}, {}
    target = resolve(name)
    parameters = python_parameters(target.forward)[1:] if hasattr(target, "forward") else python_parameters(target)
    rows = [
        (place, each.name, each.kind is each.KEYWORD_ONLY, None if each.default is each.empty else each.default)
        for place, each in enumerate(parameters)
    ]
    if not rows:
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{target.__name__}"):
            for place, each in enumerate(schema.arguments):
                rows.append((place, "input" if each.name == "self" else each.name, each.kwarg_only, each.default_value))
    positions: dict[str, int] = {}
    defaults: dict[str, Any] = {}
    for place, keyword, keyword_only, default in rows:
        if not keyword_only:
            positions.setdefault(keyword, place)
        defaults.setdefault(keyword if keyword_only else str(place), default)
    return positions, defaults


def slots_of(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    positions, _ = signature(name)
    slots = {str(place): value for place, value in enumerate(args)}
    return slots | {str(positions.get(keyword, keyword)): value for keyword, value in kwargs.items()}


def feature(value: Any, keyword: str = "") -> str:
    """What the analyser can tell about an argument from source. It must agree with `pytorch.operations`."""
    if value is None or isinstance(value, (bool, str)):
        return str(value)
    if isinstance(value, (int, float)):
        return "zero" if value == 0 and keyword in ZERO_MATTERS else "number"
    if isinstance(value, (list, tuple)):
        return "tensors" if any(True for _ in tensors_in(value)) else "number"
    return "tensor" if isinstance(value, torch.Tensor) else "other"


def default_features(sample: Sample) -> dict[str, str]:
    """The features of the arguments that a call leaves out. Constructor options start with "@"."""
    positions, defaults = signature(sample.name)
    keywords = {str(place): keyword for keyword, place in positions.items()}
    features = {slot: feature(value, keywords.get(slot, slot)) for slot, value in defaults.items()}
    if sample.options is not None:
        for each in constructor_parameters(sample.name):
            features[f"@{each.name}"] = feature(None if each.default is each.empty else each.default, each.name)
    return features


def features_of(sample: Sample) -> dict[str, str]:
    keywords = {str(place): keyword for keyword, place in signature(sample.name)[0].items()}
    features = default_features(sample)
    for slot, value in slots_of(sample.name, sample.args, sample.kwargs).items():
        features[slot] = feature(value, keywords.get(slot, slot))
    if sample.options is not None:
        features |= {f"@{option}": feature(value, option) for option, value in sample.options.items()}
        features["@training"] = str(sample.training)
    return features
