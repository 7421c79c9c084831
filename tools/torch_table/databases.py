"""Samples from the OpInfo and ModuleInfo databases that ship with torch."""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tools.torch_table.sample import (
    Sample,
    constructor_parameters,
    exists,
    features_of,
    python_parameters,
    resolve,
    tensors_in,
)

SAMPLES_READ = 120
SAMPLES_PER_FORM = 2
SAMPLES_KEPT = 32
LARGEST_TENSOR = 20_000

Wanted = Callable[[str], bool]


class _Interceptor(TorchFunctionMode):
    """An OpInfo may wrap its function and reorder the arguments: this sees what the function itself receives."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.call: tuple[tuple[Any, ...], dict[str, Any]] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.call is None and getattr(func, "__name__", "") == self.name:
            self.call = tuple(args), dict(kwargs or {})
        return func(*args, **(kwargs or {}))


def operator_samples(wanted: Wanted) -> Iterator[Sample]:
    from torch.testing._internal.common_methods_invocations import op_db

    for info in op_db:
        names = [name for name in _spellings(info) if wanted(name)]
        if names:
            calls = list(_calls(info))
            for name in names:
                yield from select(_spelled(name, args, kwargs) for args, kwargs in calls)


def module_samples(wanted: Wanted) -> Iterator[Sample]:
    from torch.testing._internal.common_modules import module_db

    for info in module_db:
        name = f"nn.{info.module_cls.__name__}"
        if wanted(name) and exists(name) and resolve(name) is info.module_cls:
            torch.manual_seed(0)
            inputs = info.module_inputs_func(info, "cpu", torch.float32, requires_grad=False, training=True)
            # Without a batch dimension there is nothing to transpose, so operands are kept that usually are copied.
            batched = [each for each in inputs if "no_batch" not in f"{each.desc} {each.reference_fn}"] or inputs
            for sample in select(_module_sample(name, each) for each in batched if each.forward_input):
                yield from module_variants(sample)


def module_variants(sample: Sample) -> Iterator[Sample]:
    """The sample in both modes, and with `inplace` both ways where the module has it."""
    assert sample.options is not None
    in_place = any(each.name == "inplace" for each in python_parameters(resolve(sample.name)))
    for change in [{"inplace": False}, {"inplace": True}] if in_place else [{}]:
        for training in (True, False):
            yield Sample(sample.name, sample.args, sample.kwargs, sample.options | change, training)


def select(samples: Iterable[Sample]) -> list[Sample]:
    """A few samples of each form. Empty tensors and scalars take shortcuts that real data does not."""
    usable = []
    for sample in samples:
        tensors = list(tensors_in([sample.args, list(sample.kwargs.values())]))
        if all(each.layout == torch.strided and 0 < each.numel() <= LARGEST_TENSOR for each in tensors):
            usable.append((sample, bool(tensors) and tensors[0].numel() > 1))
    ordinary = [sample for sample, is_ordinary in usable if is_ordinary] or [sample for sample, _ in usable]
    seen: Counter[object] = Counter()
    ranked = []
    for sample in ordinary:
        form = tuple(sorted(features_of(sample).items())), tuple(each.ndim for each in tensors_in(sample.args))
        seen[form] += 1
        if seen[form] <= SAMPLES_PER_FORM:
            ranked.append((seen[form], sample))
    return [sample for _, sample in sorted(ranked, key=lambda pair: pair[0])][:SAMPLES_KEPT]


def _spellings(info: Any) -> list[str]:
    names = []
    for name in (info.name, *(alias.name for alias in info.aliases)):
        names += [name, f"{name}_"]
        short = name.removeprefix("nn.functional.")
        if "." not in short:
            names += [short, f"{short}_", f"Tensor.{short}", f"Tensor.{short}_"]
    return [name for name in dict.fromkeys(names) if exists(name) and not name.startswith(("_", "ops.", "Tensor.__"))]


def _calls(info: Any) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
    supported = info.supported_dtypes("cpu")
    dtype = next((each for each in (torch.float32, torch.int64, torch.complex64) if each in supported), None)
    if dtype is None:
        return
    torch.manual_seed(0)
    for each in itertools.islice(info.sample_inputs("cpu", dtype, requires_grad=False), SAMPLES_READ):
        args, kwargs = (each.input, *each.args), each.kwargs
        if inspect.isfunction(info.op) and info.op.__name__ == "<lambda>":
            with contextlib.suppress(Exception), _Interceptor(info.name.rpartition(".")[2]) as interceptor:
                info.op(*args, **kwargs)
            args, kwargs = interceptor.call or (args, kwargs)
        yield args, kwargs
        if type(info).__name__ == "BinaryUfuncInfo" and len(args) == 2:
            yield (args[0], 2), kwargs
            yield (2, args[0]), kwargs
        if "inplace" in (parameter.name for parameter in python_parameters(_function(info))):
            yield args, kwargs | {"inplace": True}


def _function(info: Any) -> Any:
    return resolve(info.name) if exists(info.name) else None


def _spelled(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sample:
    if name == "Tensor.where" and len(args) == 3:
        args = args[1], args[0], args[2]
    return Sample(name, args, kwargs)


def _module_sample(name: str, inputs: Any) -> Sample:
    constructor = inputs.constructor_input
    options = dict(zip(constructor_keywords(name), constructor.args, strict=False)) | constructor.kwargs
    return Sample(name, tuple(inputs.forward_input.args), inputs.forward_input.kwargs, options)


def constructor_keywords(name: str) -> list[str]:
    return [each.name for each in constructor_parameters(name)]
