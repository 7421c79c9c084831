"""Several views that one call makes at once. Autograd forbids writing any of them."""

from __future__ import annotations

from typing import Any

from inplace_lens.analysis.interpreter.ranges import Range
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Unknown, Value, Visit
from inplace_lens.analysis.pytorch.graph import Flow
from inplace_lens.analysis.pytorch.tensor import DENSE, Layout, Tensor, flow_of
from inplace_lens.analysis.pytorch.views import view_of


class Pieces(Value):
    """What `chunk`, `split` and `unbind` return, and what a `for` over a tensor goes through."""

    def __init__(self, tensor: Tensor, maker: str, amount: Any = None, call: Call | None = None) -> None:
        removes = maker in ("unbind", "for")
        dimension = (amount or 0) if removes else call.get(2, "dim", 0) if call else 0
        shape, self._count = tensor.shape, None
        if shape and isinstance(dimension, int) and -len(shape) <= dimension < len(shape):
            dimension %= len(shape)
            self._count = shape[dimension] if removes else None
            shape = (*shape[:dimension], *(() if removes else (None,)), *shape[dimension + 1 :])
        else:
            shape = None
        layout = tensor.layout if dimension == 0 and tensor.layout in DENSE else Layout.SLICED
        self._model = view_of(tensor, shape, layout, None)
        if self._model.restriction is None and tensor.world.tape.mode.recording:
            self._model.restrict("siblings", self._model.views[-1], maker)
        self._pieces: dict[Any, Tensor] = {}

    def item(self, run: Run, index: Any) -> Any:
        if isinstance(index, slice):
            return self
        key = index if isinstance(index, int) else object()
        if key not in self._pieces:
            piece = self._pieces[key] = self._model.alias()
            piece.base, piece.restriction = self._model.base, self._model.restriction
        return self._pieces[key]

    def each(self, run: Run, visit: Visit) -> bool:
        rounds = Range(0, Unknown() if self._count is None else self._count, 1)
        return rounds.each(run, lambda place: visit(self.item(run, place)))

    def length(self, run: Run) -> Any:
        return Unknown(kind=int) if self._count is None else self._count

    def truth(self, run: Run) -> Any:
        return Unknown(kind=bool)

    @property
    def flow(self) -> Flow:
        return flow_of(self._model)
