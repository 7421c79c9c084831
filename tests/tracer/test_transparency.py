"""A correct program gives the same bits, warnings and graph breaks, traced or not."""

import contextlib
import copy
import gc
import inspect
import io
import pickle
import subprocess
import sys
import threading
import traceback
import warnings
import weakref

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import inplace_lens
from inplace_lens.tracer.recording import mode, operations, storages
from tests.support.torch_databases import module_db

OPTIMIZERS = [
    cls
    for cls in vars(torch.optim).values()
    if isinstance(cls, type) and issubclass(cls, torch.optim.Optimizer) and cls is not torch.optim.Optimizer
]


def observe(program):
    torch.manual_seed(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        leaves = tree_leaves(program())
    values = [leaf.detach() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
    return values, [(str(w.message), w.category, w.filename, w.lineno) for w in caught], torch.rand(1).item()


def assert_transparent(program, thorough=False):
    # Once first, for the warnings that torch gives once per process.
    observe(program)
    plain = observe(program)
    with inplace_lens.trace(quiet=True, thorough=thorough) as trace:
        traced = observe(program)
    assert (trace.findings, trace.report().notices) == ([], ())
    assert traced[1:] == plain[1:]
    assert len(traced[0]) == len(plain[0])
    for ours, theirs in zip(traced[0], plain[0], strict=True):
        if isinstance(theirs, torch.Tensor):
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
        else:
            assert ours == theirs


@pytest.mark.parametrize("info", module_db, ids=lambda info: info.name)
def test_modules(info):
    def program():
        results = []
        for training in (True, False):
            for sample in info.module_inputs_func(info, "cpu", torch.float32, True, training)[:2]:
                built, given = sample.constructor_input, sample.forward_input
                module = info.module_cls(*built.args, **built.kwargs).to(torch.float32).train(training)
                inputs = [t for t in tree_leaves((given.args, given.kwargs)) if getattr(t, "requires_grad", False)]
                if built.kwargs.get("inplace"):
                    given.args = tuple(argument.clone() for argument in given.args)
                with torch.set_grad_enabled(training):
                    output = tree_leaves(module(*given.args, **given.kwargs))[0]
                leaves = [tensor for tensor in (*inputs, *module.parameters()) if tensor.requires_grad]
                if training and output.requires_grad:
                    results.append(torch.autograd.grad(output.sum(), leaves, allow_unused=True))
                results.append(output)
        return results

    assert_transparent(program)


@pytest.mark.parametrize("cls", OPTIMIZERS, ids=lambda cls: cls.__name__)
def test_optimizers(cls):
    accepted = inspect.signature(cls.__init__).parameters

    def train(options):
        table = nn.Embedding(4, 3, sparse=cls is torch.optim.SparseAdam)
        optimizer = cls(table.parameters(), lr=0.1, **options)

        def closure():
            optimizer.zero_grad()
            loss = table(torch.tensor([1, 2])).square().sum()
            loss.backward()
            return loss

        for _ in range(3):
            optimizer.step(closure) if cls is torch.optim.LBFGS else (closure(), optimizer.step())
        return table.weight, copy.deepcopy(optimizer).state_dict()["param_groups"][0]["lr"]

    variants = [{}, *({name: True} for name in ("foreach", "fused") if name in accepted)]
    assert_transparent(lambda: [train(options) for options in variants])


def transformer_fast_path():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    padding = torch.tensor([[False, False, True], [False, True, True]])
    with torch.no_grad():
        nested = encoder.layers[0](torch.nested.nested_tensor([torch.ones(2, 8), torch.ones(3, 8)]))
        return encoder(torch.randn(2, 3, 8), src_key_padding_mask=padding), nested.to_padded_tensor(0.0)


def scripted_and_traced():
    layer = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0), nn.ReLU(inplace=True))
    inputs, linear = torch.randn(3, 2, 8), nn.Sequential(nn.Linear(8, 2), nn.ReLU(inplace=True))
    recorded = torch.jit.trace(linear, inputs)
    return torch.jit.script(layer)(inputs), recorded(inputs), len(list(recorded.inlined_graph.nodes()))


def exported():
    program = torch.export.export(nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True)), (torch.ones(1, 2),))
    return program.module()(torch.ones(1, 2)), [str(node.target) for node in program.graph.nodes]


class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad * 2)


def compiled(function, *args, **options):
    """The result, and the number of operations in each graph that dynamo built."""
    graphs = []

    def backend(module, _inputs):
        graphs.append(sum(node.op.startswith("call") for node in module.graph.nodes))
        return module.forward

    torch._dynamo.reset()
    return torch.compile(function, backend=backend, **options)(*args), graphs


def graph_break_in_a_loop():
    def function(x):
        for step in range(3):
            x = x * 2 + step
            x += 1
            torch._dynamo.graph_break()
        return Double.apply(functional.relu(x, inplace=True))

    return compiled(function, torch.ones(2, requires_grad=True))


def full_graph():
    net = nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True), nn.BatchNorm1d(2))

    def function(x):
        return Double.apply(checkpoint(torch.sin, net(x), use_reentrant=False))

    return compiled(function, torch.randn(3, 2), fullgraph=True)


def compiled_training_step():
    net = nn.Linear(2, 2)
    optimizer = torch.optim.Adam(net.parameters())

    def step(x):
        optimizer.zero_grad()
        net(x).sum().backward()
        optimizer.step()
        return net.weight + 0

    return compiled(step, torch.ones(1, 2))


def transforms():
    def function(x):
        return (x * 1).mul_(2).sin().sum()

    x = torch.randn(3, 2)
    return (
        torch.func.vmap(torch.func.grad(function))(x),
        torch.func.hessian(function)(x),
        torch.func.functionalize(function)(x),
    )


def unusual_tensors():
    sparse = torch.eye(2).to_sparse().mul_(2)
    with torch.inference_mode():
        frozen = torch.ones(2).add_(1)[:1]
    meta = torch.ones(2, device="meta", requires_grad=True)
    meta.exp().sum().backward()
    quantized = torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.quint8).relu_()
    empty = torch.ones(0, 2).data.add_(1)
    return (
        sparse.to_dense(),
        frozen + 1,
        nn.init.normal_(torch.empty(2)),
        meta.grad.shape,
        quantized.dequantize(),
        empty,
    )


def subclass_sees_the_same_calls():
    calls = []

    class Logging(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs)

    x = torch.ones(2, requires_grad=True).as_subclass(Logging)
    (x * 2).add_(1).detach().data.sum().item()
    return calls


def dispatch_mode_sees_the_same_calls():
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Logging(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            calls.append(str(func))
            return func(*args, **(kwargs or {}))

    with Logging():
        y = torch.ones(2, requires_grad=True).exp()
        y.data[0] = y.data[1]
        y.sum().backward()
    return calls


def warning_sites():
    torch.tensor(torch.ones(1))
    torch.tensor(torch.ones(1))
    functional.softmax(torch.ones(2))
    functional.mse_loss(torch.ones(2, 1), torch.ones(2))
    return nn.Softmax()(torch.ones(2))


def swapping_and_pickling():
    first, second = torch.ones(2).add_(1), torch.zeros(2).data
    torch.utils.swap_tensors(first, second)
    net, buffer = nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True)), io.BytesIO()
    torch.save([net, net[0].weight.data], buffer)
    return first, copy.deepcopy(net)(second), b"inplace_lens" in buffer.getvalue() + pickle.dumps(second)


def default_device_autocast_and_reflection():
    with torch.device("meta"):
        device = torch.ones(1).device.type
    with torch.autocast("cpu", torch.bfloat16):
        half = nn.Linear(2, 2)(torch.ones(2))
    return device, half, 1 - torch.ones(2), 2 ** torch.ones(2), torch.ones(2).__add__("text") is NotImplemented


def signatures():
    return [str(inspect.getfullargspec(function)) for function in (nn.ReLU.__init__, nn.Embedding.__init__)]


def data_loader():
    # Python 3.12 warns of forking if an earlier loader's thread happens not to have ended yet.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")
    return list(torch.utils.data.DataLoader(torch.arange(4.0), batch_size=2, num_workers=1))


def failing_optimizer_keeps_the_mode_stack():
    weight = nn.Parameter(torch.ones(2))
    weight.grad = torch.ones(2).to_sparse()
    depth = torch._C._len_torch_function_stack()
    with contextlib.suppress(RuntimeError):
        torch.optim.Adam([weight]).step()
    return torch._C._len_torch_function_stack() - depth


TRAPS = [
    transformer_fast_path,
    scripted_and_traced,
    exported,
    graph_break_in_a_loop,
    full_graph,
    compiled_training_step,
    transforms,
    unusual_tensors,
    subclass_sees_the_same_calls,
    dispatch_mode_sees_the_same_calls,
    warning_sites,
    swapping_and_pickling,
    default_device_autocast_and_reflection,
    signatures,
    data_loader,
    failing_optimizer_keeps_the_mode_stack,
]


@pytest.mark.parametrize("thorough", [False, True], ids=["default", "thorough"])
@pytest.mark.parametrize("program", TRAPS, ids=lambda program: program.__name__)
def test_traps(program, thorough):
    assert_transparent(program, thorough)


def test_warning_filters_apply_to_the_users_module_and_line():
    with inplace_lens.trace(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            torch.tensor(torch.ones(1))
            torch.tensor(torch.ones(1))
        warnings.simplefilter("error")
        with pytest.raises(UserWarning):
            torch.tensor(torch.ones(1))
        warnings.filterwarnings("ignore", module=__name__)
        torch.tensor(torch.ones(1))
    assert [warning.filename for warning in caught] == [__file__] * 2


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a bare `raise` restores the old traceback on 3.10")
def test_a_traceback_has_no_frame_of_the_tracers():
    with inplace_lens.trace(), pytest.raises(RuntimeError) as raised:
        torch.ones(2) + torch.ones(3)
    assert [frame.filename for frame in traceback.extract_tb(raised.tb)] == [__file__]


def test_no_tensor_graph_or_storage_is_kept_alive():
    gc.disable()
    try:
        with inplace_lens.trace():
            weight = nn.Parameter(torch.ones(3))
            hidden = Double.apply(weight.exp()).relu_()
            hidden.data.mul_(1)
            hidden[0].item()
            references = [
                weakref.ref(item)
                for item in (weight, hidden, hidden.untyped_storage(), hidden.grad_fn.next_functions[0][0])
            ]
            hidden.sum().backward()
            del weight, hidden
            assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


def test_the_default_level_reads_no_value_off_the_cpu():
    # Reading a value is what forces a device to sync, and on the meta device it raises.
    with inplace_lens.trace(quiet=True) as trace:
        y = torch.ones(3, device="meta", requires_grad=True).exp()
        y.data.mul_(2)
        y.sum().backward()
    assert ([finding.via for finding in trace.findings], trace.report().notices) == (["data"], ())


@pytest.mark.parametrize("part", [(storages.StorageRecord, "log"), (mode, "extend_trail"), (operations, "capture")])
def test_a_fault_in_the_tracer_never_breaks_the_program(monkeypatch, part):
    with inplace_lens.trace(quiet=True) as trace:
        monkeypatch.setattr(*part, lambda *args: 1 / 0)
        x = torch.ones(2, requires_grad=True)
        (x * 3)[:1].add_(1).sum().backward()
    assert x.grad.tolist() == [3, 0]
    assert "ZeroDivisionError" in trace.report().notices[0]


def test_leaving_the_block_puts_everything_back():
    def state():
        owners = (torch.autograd, torch._C, nn.ReLU, torch.optim.Optimizer, threading.Thread, torch._C.ScriptFunction)
        patched = [{name: value for name, value in vars(owner).items() if callable(value)} for owner in owners]
        return (
            patched,
            list(warnings.filters),
            type(torch.overrides),
            torch._C._len_torch_function_stack(),
            sys.gettrace(),
        )

    before = state()
    with inplace_lens.trace(thorough=True):
        assert state() != before
    assert state() == before


DEEP_GRAPH = """
import threading, torch, inplace_lens
def build_and_free():
    x = y = torch.ones(1, requires_grad=True)
    for _ in range(45_000):
        y = y + 1
    y.backward()
    del y
    print(x.grad.item())
with inplace_lens.trace():
    build_and_free()
    thread = threading.Thread(target=build_and_free)
    thread.start(); thread.join()
"""


def test_a_very_deep_graph_is_freed():
    done = subprocess.run([sys.executable, "-c", DEEP_GRAPH], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1.0\n1.0\n")
