"""The rest of torch that moves tensors around: distributions, collectives, initialisers and wrappers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.classes import Instance
from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence, collect
from inplace_lens.analysis.interpreter.functions import Wrapped
from inplace_lens.analysis.interpreter.heap import MISSING
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Native, Unknown, call_value
from inplace_lens.analysis.knowledge import entry_named
from inplace_lens.analysis.pytorch import backward
from inplace_lens.analysis.pytorch.graph import Confidence, Flow, Grad
from inplace_lens.analysis.pytorch.layers import pretrained_embedding
from inplace_lens.analysis.pytorch.modules import Module
from inplace_lens.analysis.pytorch.operations import call_entry
from inplace_lens.analysis.pytorch.registry import MODELS, models
from inplace_lens.analysis.pytorch.tensor import Tensor, as_tensor, flow_of, leaves_of, sure_tensor, unknown_with
from inplace_lens.analysis.pytorch.views import detached

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

MODELS["torch.autograd.backward"] = backward.backward
MODELS["torch.autograd.grad"] = backward.gradients
MODELS["torch.nn.Embedding.from_pretrained"] = pretrained_embedding


@models("torch.compile", "torch.jit.script", "torch.nn.SyncBatchNorm.convert_sync_batchnorm")
@models("torch.nn.utils.spectral_norm", "torch.nn.utils.parametrizations.spectral_norm")
@models("torch.nn.utils.weight_norm", "torch.nn.utils.parametrizations.weight_norm")
def _transparent(world: TorchWorld, call: Call) -> Any:
    return call.args[0] if call.args else Unknown()


@models("torch.device")
def _device(world: TorchWorld, call: Call) -> Any:
    return call.args[0] if len(call.args) == 1 else Unknown("device")


@models("torch.jit.is_scripting", "torch.jit.is_tracing", "torch.compiler.is_compiling", "torch.onnx.is_in_onnx_export")
def _not_compiling(world: TorchWorld, call: Call) -> Any:
    return False


@models("torch.is_tensor")
def _is_tensor(world: TorchWorld, call: Call) -> Any:
    value = call.get(0)
    return True if sure_tensor(value) else Unknown(kind=bool) if isinstance(value, Unknown) else False


@models("torch.einsum")
def _einsum(world: TorchWorld, call: Call) -> Any:
    entry = entry_named("einsum")
    assert entry is not None
    operands = [each for argument in call.args[1:] for each in leaves_of(argument, 1)]
    for tensor in filter(None, (as_tensor(world, each) for each in operands)):
        tensor.storage.sure = True
    result = call_entry(world, entry, Call([call.get(0), *operands]))
    node = flow_of(result).node
    # Whether the operands are copied into matrices first depends on the equation.
    for save in node.saves if node else ():
        save.confidence = min(save.confidence, Confidence.WARNING)
        if not _keeps_operands(call.get(0)):
            save.confidence, save.doubt = Confidence.HINT, "`einsum` may copy its operands before it keeps them"
    return result


def _keeps_operands(equation: Any) -> bool:
    """True when the batch, kept and summed dimensions of both operands each lie together, and so merge as views."""
    inputs, _, output = equation.replace(" ", "").partition("->") if isinstance(equation, str) else ("", "", "")
    operands = inputs.split(",")
    if len(operands) != 2 or "." in inputs:
        return False
    for own, other in (operands, operands[::-1]):
        batch = "".join(letter for letter in output if letter in own and letter in other)
        kept = "".join(letter for letter in output if letter in own and letter not in other)
        summed = "".join(sorted(set(own) - set(output)))
        if not set(summed) <= set(other) or not all(group in own for group in (batch, kept, summed)):
            return False
    return True


@models("torch.distributed.all_reduce", "torch.distributed.broadcast", "torch.distributed.reduce")
def _collective(world: TorchWorld, call: Call) -> Any:
    if tensor := as_tensor(world, call.get(0, "tensor")):
        world.tape.update(tensor, "all_reduce", via="collective", refuses_expanded=False)
    return Unknown()


@models("torch.nn.utils.clip_grad_norm_", "torch.nn.utils.clip_grad_value_")
def _clip_gradients(world: TorchWorld, call: Call) -> Any:
    return world.tape.new_tensor()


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


def initialise(world: TorchWorld, name: str, call: Call) -> Any:
    """`torch.nn.init.*_`."""
    if tensor := as_tensor(world, call.get(0, "tensor")):
        world.tape.update(tensor, name, refuses_expanded=False)
    return call.get(0, "tensor")


def write_each(world: TorchWorld, name: str, call: Call) -> Any:
    """`torch._foreach_*_`."""
    for tensor in filter(None, map(sure_tensor, collect(world.run, call.get(0)).items)):
        tensor.spelled = None
        world.tape.write(tensor, name)


class Distribution(Instance):
    def __init__(self, world: TorchWorld, family: str, call: Call) -> None:
        entry = entry_named(f"distributions.{family}.log_prob")
        options = (entry.options or ()) if entry else ()
        self.given = dict(zip(options, call.args, strict=False)) | call.kwargs
        super().__init__(world.run, None, dict(self.given) if family == "Normal" else {})
        self.world, self.family, self.arguments = world, family, call.values()

    def inherited(self, run: Run, name: str) -> Any:
        if name in ("log_prob", "sample", "rsample", "entropy"):
            return Native(self._method, name)
        return MISSING if name.startswith("__") else unknown_with(self.world.tape.derive(self.arguments))

    def _method(self, run: Run, name: str, call: Call) -> Any:
        entry = entry_named(f"distributions.{self.family}.{name}")
        if entry is not None:
            args = call.values()[:1] if name == "log_prob" else []
            result = call_entry(self.world, entry, Call(args, self.given), f"{self.family}.{name}")
            if type(result) is Tensor:
                result.shape = None
            return result
        sources = [*self.arguments, *call.values()]
        return Unknown() if name == "sample" else unknown_with(self.world.tape.derive(sources))

    @property
    def flow(self) -> Flow:
        return self.world.tape.derive(self.arguments)
