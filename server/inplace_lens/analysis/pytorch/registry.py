"""The parts of torch that are modelled by hand, by dotted name. Whatever is not here is looked up in the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.values import Call

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

Model = Callable[["TorchWorld", Call], Any]
MODELS: dict[str, Model] = {}


def models(*names: str) -> Callable[[Model], Model]:
    def register(function: Model) -> Model:
        MODELS.update(dict.fromkeys(names, function))
        return function

    return register
