"""Datasets and loaders: a batch is a copy, but it keeps the graph of what it was copied from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.classes import Instance
from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence, Stream
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Unknown, Value, Visit
from inplace_lens.analysis.pytorch.graph import Flow, Grad
from inplace_lens.analysis.pytorch.registry import models
from inplace_lens.analysis.pytorch.tensor import Tensor, unknown_with
from inplace_lens.analysis.pytorch.views import copy_of

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


class TensorDataset(Value):
    def __init__(self, tensors: list[Any]) -> None:
        self.tensors = tensors

    def item(self, run: Run, index: Any) -> Any:
        return Sequence(
            run, (each.item(run, index) if isinstance(each, Value) else each for each in self.tensors), True
        )


@models("torch.utils.data.TensorDataset")
def _tensor_dataset(world: TorchWorld, call: Call) -> Any:
    return TensorDataset(call.args)


@models("torch.utils.data.DataLoader")
def _data_loader(world: TorchWorld, call: Call) -> Any:
    run, dataset = world.run, call.get(0, "dataset")

    def batch() -> Any:
        if "collate_fn" in call.kwargs or not isinstance(dataset, (TensorDataset, Instance, Tensor, Sequence)):
            return unknown_with(Flow(Grad.UNLIKELY))
        return _collate(world, dataset.item(run, 0 if type(dataset) is Sequence else Unknown(kind=int)))

    def produce(visit: Visit) -> bool:
        if visit(batch()):
            visit(batch())
        return False

    return Stream(produce)


def _collate(world: TorchWorld, sample: Any) -> Any:
    if type(sample) is Sequence:
        return Sequence(world.run, (_collate(world, each) for each in sample.items), open=sample.open)
    if type(sample) is Dictionary:
        return Dictionary(world.run, {key: _collate(world, each) for key, each in sample.fields.items()}, sample.open)
    if type(sample) is not Tensor:
        return unknown_with(Flow(Grad.UNLIKELY))
    stacked = copy_of(sample)
    stacked.shape = None if sample.shape is None else (None, *sample.shape)
    return stacked
