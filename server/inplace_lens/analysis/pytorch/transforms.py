"""`torch.func`: gradients of a function, and calling a module with other parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence
from inplace_lens.analysis.interpreter.functions import Wrapped
from inplace_lens.analysis.interpreter.heap import MISSING
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Unknown, call_value
from inplace_lens.analysis.pytorch import backward
from inplace_lens.analysis.pytorch.graph import Grad
from inplace_lens.analysis.pytorch.modules import Module
from inplace_lens.analysis.pytorch.registry import models
from inplace_lens.analysis.pytorch.tensor import sure_tensor
from inplace_lens.analysis.pytorch.views import detached

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld


@models("torch.func.grad", "torch.func.grad_and_value")
def _functional_gradient(world: TorchWorld, call: Call) -> Any:
    def invoke(run: Run, inner: Call) -> Any:
        tape, first = world.tape, sure_tensor(inner.get(0))
        if first is None or len(call.values()) > 1:
            return Unknown()
        with tape.switched(recording=True):
            leaf = detached(first, "detach")
            tape.require_grad(leaf, Grad.YES)
            loss = call_value(run, call.get(0), inner.rest().prepend(leaf))
            backward.gradients(world, Call([loss, leaf], {"retain_graph": True}))
        return Unknown()

    return Wrapped(invoke)


@models("torch.func.functional_call", "torch.nn.utils.stateless.functional_call")
def _functional_call(world: TorchWorld, call: Call) -> Any:
    run, module, given = world.run, call.get(0, "module"), call.get(1, "parameter_and_buffer_dicts")
    tables = given.items if type(given) is Sequence else [given]
    if not isinstance(module, Module) or not all(isinstance(each, Dictionary) and not each.open for each in tables):
        return Unknown()
    owners, swapped = dict(module.walk()), []
    for path, value in (pair for table in tables for pair in table.fields.items() if isinstance(pair[0], str)):
        name = path.rpartition(".")[2]
        if owner := owners.get(path.removesuffix(name)):
            swapped.append((owner, name, owner.fields.get(name, MISSING)))
            run.heap.put(owner, name, value)
    args = call.get(2, "args")
    result = module.call(run, Call(list(args.items) if type(args) is Sequence else [args], open=len(call.values()) > 3))
    for owner, name, own in swapped:
        run.heap.put(owner, name, own)
    return result
