"""The methods of a `LightningModule` that a step with manual optimisation calls."""

from __future__ import annotations

from typing import Any

from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence, collect
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Unknown, Value
from inplace_lens.analysis.pytorch import backward
from inplace_lens.analysis.pytorch.graph import Grad
from inplace_lens.analysis.pytorch.modules import Module
from inplace_lens.analysis.pytorch.tensor import Tensor


class LightningModule(Module):
    def do_manual_backward(self, run: Run, call: Call) -> None:
        backward.backward(self.world, call)

    def do_optimizers(self, run: Run, call: Call) -> Any:
        if " optimizers" not in self.fields:
            configured = self.invoke(run, "configure_optimizers", [])
            if type(configured) is Sequence and configured.items and type(configured.items[0]) is Sequence:
                configured = configured.items[0]
            if type(configured) is Sequence and len(configured.items) == 1:
                configured = configured.items[0]
            if isinstance(configured, Dictionary):
                configured = configured.item(run, "optimizer")
            run.heap.put(self, " optimizers", configured if isinstance(configured, Value) else Unknown())
        return self.fields[" optimizers"]

    def do_toggle_optimizer(self, run: Run, call: Call) -> None:
        """Only the given optimizer's parameters require grad until it is untoggled."""
        kept = getattr(call.get(0, "optimizer"), "parameters", lambda: None)()
        others = [each for each in self.tensors().values() if each.grad is Grad.YES and each not in (kept or ())]
        run.heap.put(self, " toggled", Sequence(run, others))
        for tensor in others:
            run.heap.put(tensor, "grad", Grad.MAYBE if kept is None else Grad.NO)

    def do_untoggle_optimizer(self, run: Run, call: Call) -> None:
        for tensor in collect(run, self.fields.get(" toggled")).items:
            if type(tensor) is Tensor:
                run.heap.put(tensor, "grad", Grad.YES)
