"""saved-overwritten and stale-graph. Comments in the programs mark the lines that each role must get."""

import sys
import textwrap

import pytest

from tests.support.tracing import expect, expect_quiet, run_text

has_columns = pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 records no columns")
WRITES = [
    "y.add_(1)",
    "y += 1",
    "y **= 2",
    "y //= 2",
    "y[0] = 1",
    "y[y > 0] = 1",
    "y[1:] *= 2",
    "y.view(-1).zero_()",
    "y.detach().mul_(2)",
    "y.t().fill_(1)",
    "y.unsqueeze_(0)",
    "torch.add(x.detach(), 1, out=y.detach())",
    "F.normalize(x.detach(), out=y.detach())",
    "F.relu(y, inplace=True)",
    "F.dropout(y, 0.5, True, True)",
    "torch.relu_(y)",
    "torch._foreach_add_([y.detach()], 1)",
    "torch.ops.aten.add_(y, 1)",
    "torch.ops.aten.mul_.Tensor(y, x)",
    "nn.init.normal_(y)",
    "nn.init.zeros_(y)",
    "torch.autograd.graph.increment_version(y)",
]


@pytest.mark.parametrize("write", WRITES)
def test_every_way_of_writing(tmp_path, write):
    program = f"""
        x = torch.ones(2, 2, requires_grad=True)
        y = x.exp()  # saved
        loss = y.sum()
        {write}  # cause
        y.detach().neg_()
        loss.backward()  # backward
    """
    finding = expect(tmp_path, "saved-overwritten", program)
    assert [write.location.line for write in finding.writes] == [5, 6]


@has_columns
def test_names_shape_and_columns(tmp_path):
    program = """
        größe = torch.ones(2, 3, requires_grad=True).sigmoid()  # saved made
        print("é"); größe.mul_(2)  # cause
        größe.sum().backward()
    """
    finding = expect(tmp_path, "saved-overwritten", program)
    assert (finding.cause.column, finding.cause.end_column) == (13, 26)
    tensor = finding.tensor
    assert (tensor.name, tensor.dtype, tensor.shape) == ("größe", "float32", (2, 3))
    assert (tensor.saved_version, tensor.version) == (0, 1)
    assert [step.name for step in finding.graph_path] == ["SumBackward0", "MulBackward0", "SigmoidBackward0"]


@pytest.mark.parametrize(
    ("saved", "write", "name"),
    [
        ("values", "values[1:] += 1", "values"),
        ("values", "F.relu(values, inplace=True)", "values"),
        ("values", "torch.topk(torch.ones(3), 2, out=(values, torch.tensor([0, 0])))", "values"),
        ("values", "torch._foreach_add_([torch.ones(2), values], 1)", "values"),
        ("layer.bias.grad", "nn.utils.clip_grad_norm_(layer.parameters(), 0.1)", "layer.bias.grad"),
        ("layer.bias.grad", "layer.zero_grad(set_to_none=False)", "layer.bias.grad"),
        ("average.module.bias", "average.update_parameters(layer)", "average.module.bias"),
        ("layer.bias", "nn.utils.vector_to_parameters(torch.zeros(6), layer.parameters())", "layer.bias"),
    ],
)
def test_the_name_is_that_of_the_written_tensor_whatever_the_line_shows(tmp_path, saved, write, name):
    program = f"""
        layer, values = nn.Linear(2, 2), torch.ones(2)
        average = torch.optim.swa_utils.AveragedModel(layer)
        layer(torch.ones(2)).sum().backward()
        loss = (torch.ones(2, requires_grad=True) * {saved}).sum()
        {write}
        loss.backward()
    """
    assert run_text(tmp_path, program).findings[0].tensor.name == name


def test_a_parameter_is_named_by_its_path_and_declared_shape(tmp_path):
    program = """
        model = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        loss = model(torch.ones(1, 3)).sum()  # saved
        loss.backward(retain_graph=True)  # retained
        optimizer.step()  # cause
        loss.backward()
    """
    finding = expect(tmp_path, "stale-graph", program)
    assert (finding.tensor.name, finding.tensor.shape) == ("model[1].weight", (2, 4))
    assert finding.operation == "optimizer.step"
    assert "`optimizer.step()` is the in-place operation" in finding.notes[0]


@pytest.mark.parametrize(
    "update",
    [
        "optimizer.step(lambda: None)",
        "optimizer.register_step_post_hook(lambda *_: None); optimizer.step()",
        "torch.optim.Adam(model.parameters(), foreach=True).step()",
        "torch.optim.lr_scheduler.StepLR(optimizer, 1); optimizer.step()",
        "model.load_state_dict(copy.deepcopy(model.state_dict()))",
        "model.state_dict()['weight'].mul_(2)",
    ],
)
def test_every_way_of_updating(tmp_path, update):
    program = f"""
        model = nn.Linear(2, 2)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        model(torch.ones(1, 2)).sum().backward()
        loss = model(torch.ones(1, 2, requires_grad=True)).sum()  # saved
        {update}  # cause
        loss.backward()
    """
    expect(tmp_path, "stale-graph", program)


def test_an_inplace_module_names_its_constructor_even_after_a_deep_copy(tmp_path):
    program = """
        class Clip(nn.Hardtanh): pass
        harmless = Clip()
        net = nn.Sequential(nn.Sigmoid(), Clip(inplace=True))  # origin
        net = copy.deepcopy(net)
        net(torch.ones(2, requires_grad=True)).sum().backward()  # cause saved
    """
    expect(tmp_path, "saved-overwritten", program)


def test_every_conflict_is_reported_with_the_failing_one_first(tmp_path):
    program = """
        x = torch.ones(2, requires_grad=True)
        a = x.exp()
        b = x.tanh()  # saved
        b += 1  # cause
        for _ in range(300):
            a += 1
        (a + b).sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)
    first, second = run_text(tmp_path, program).findings
    assert first.error and not second.error
    assert [(w.location.line, w.from_version, w.to_version, w.count) for w in second.writes] == [(7, 0, 300, 300)]


def test_a_branch_that_grad_does_not_run_is_not_blamed(tmp_path):
    program = """
        x, z = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
        a = x.exp()  # saved
        b = z.exp()
        a += 1  # cause
        b += 1
        torch.autograd.grad((a + b).sum(), x)
    """
    expect(tmp_path, "saved-overwritten", program)
    assert len(run_text(tmp_path, program).findings) == 1


def test_a_swallowed_error_is_explained_once_with_its_iteration(tmp_path):
    program = """
        for step in range(40):
            y = torch.ones(2, requires_grad=True).exp()
            if step >= 20:
                y += 1
            try:
                y.sum().backward()
            except RuntimeError:
                pass
    """
    outcome = run_text(tmp_path, program)
    assert outcome.error is None
    assert [(finding.cause.line, finding.iteration) for finding in outcome.findings] == [(5, 21)]


def test_an_error_that_a_test_expects_is_no_finding(tmp_path):
    program = """
        import pytest
        y = torch.ones(2, requires_grad=True).exp().add_(1)
        with pytest.raises(RuntimeError):
            y.sum().backward()
    """
    expect_quiet(tmp_path, program)


def test_a_write_inside_a_backward_hook(tmp_path):
    program = """
        x = torch.ones(2, requires_grad=True)
        y = x.exp()  # saved
        z = y + 1
        def hook(grad):
            y.detach().zero_()  # cause
        z.register_hook(hook)
        z.sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)


def test_a_write_in_another_thread(tmp_path):
    program = """
        import threading
        y = torch.ones(2, requires_grad=True).exp()  # saved
        def work():
            y.detach().zero_()  # cause
        thread = threading.Thread(target=work)
        thread.start(); thread.join()
        y.sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)


@pytest.mark.parametrize(
    "operation",
    ["buffer[0] *= factor", "buffer[0].addcmul_(factor, x[0])", "buffer[0][index] = x[0, :1]"],
)
def test_a_tensor_saved_by_a_write_through_a_view(tmp_path, operation):
    program = f"""
        x = torch.ones(2, 3, requires_grad=True)
        buffer, factor, index = x * 1, torch.ones(3), torch.tensor([1])
        buffer[1] = factor
        {operation}  # saved
        factor.add_(1); index.zero_()  # cause
        buffer.sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)


def test_the_saver_is_known_after_its_output_view_was_written(tmp_path):
    program = """
        inputs = torch.ones(2, 2, 3)
        hidden = nn.Linear(3, 3)(inputs)  # saved
        hidden.relu_()
        inputs.zero_()  # cause
        hidden.sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)


def test_a_write_through_data_is_not_blamed_for_the_error(tmp_path):
    program = """
        y = torch.ones(2, requires_grad=True).exp()  # saved
        y.data[0].mul_(1)
        y.add_(1)  # cause
        y.sum().backward()
    """
    expect(tmp_path, "saved-overwritten", program)


def test_history_follows_a_tensor_across_data_assignment(tmp_path):
    program = """
        w = nn.Parameter(torch.ones(2))
        loss = (w * w).sum()  # saved
        w.detach().add_(1)  # cause
        w.data = w.data.clone()
        loss.backward()
    """
    expect(tmp_path, "stale-graph", program)


UNSEEN_WRITE = """
    y = torch.ones(2, requires_grad=True).exp()  # saved
    with torch._C.DisableTorchFunction():
        y.add_(1){}
    y.mul_(2)
    y.sum().backward()
"""


def test_an_unseen_write_is_bracketed_and_the_next_write_is_not_blamed(tmp_path):
    finding = expect(tmp_path, "saved-overwritten", UNSEEN_WRITE.format(""))
    assert [end.line for end in finding.between] == [2, 5]
    assert any("--thorough" in note for note in finding.notes)


def test_thorough_narrows_the_bracket_to_its_line(tmp_path):
    expect(tmp_path, "saved-overwritten", UNSEEN_WRITE.format("  # cause"), thorough=True)


def test_the_first_write_after_an_old_save_survives_a_long_log(tmp_path):
    program = """
        w = torch.ones(2)
        for _ in range(100):
            w.add_(1)
        old = (torch.ones(2, requires_grad=True) * w).sum()  # saved
        w.mul_(1)  # cause
        for _ in range(2000):
            (torch.ones(2, requires_grad=True) * w).sum().backward()
            w.add_(1)
        from inplace_lens.tracer.recording.storages import record_of
        print(len(record_of(w).writes))
        old.backward()
    """
    finding = expect(tmp_path, "saved-overwritten", program)
    assert [write.count for write in finding.writes] == [1, 2000]
    assert int(run_text(tmp_path, program).output) < 40


@pytest.mark.parametrize(
    "body",
    [
        "y = x.exp()  # saved\ny += 1  # cause\nreturn y.sum()",
        "y = x * 1\nz = y.sin()  # saved\ny[0] = 0  # cause\nreturn z.sum()",
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        "torch.func.grad(f)(torch.ones(3))",
        "torch.func.vmap(torch.func.grad(f))(torch.ones(2, 3))",
        "checkpoint(f, torch.ones(3, requires_grad=True), use_reentrant=True).backward()",
    ],
)
def test_inside_transforms_and_recomputation(tmp_path, body, call):
    program = f"from torch.utils.checkpoint import checkpoint\ndef f(x):\n{textwrap.indent(body, '    ')}\n{call}\n"
    expect(tmp_path, "saved-overwritten", program)


def test_torchscript_is_blamed_at_its_call_and_says_so(tmp_path):
    program = """
        bump = torch.jit.CompilationUnit("def f(t):\\n  t.add_(1)\\n  return t\\n").f
        y = torch.ones(2, requires_grad=True).exp()  # saved
        bump(y)  # cause
        y.sum().backward()
    """
    assert "inside TorchScript" in expect(tmp_path, "saved-overwritten", program).notes[0]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compiled_code_is_blamed_at_its_call_and_says_so(tmp_path, backend):
    program = f"""
        @torch.compile(backend={backend!r})
        def decay(state):
            state.mul_(0.5)
        state = torch.ones(4)
        loss = (torch.ones(4, requires_grad=True) * state).sum()  # saved
        decay(state)  # cause
        loss.backward()
    """
    assert "inside compiled code" in expect(tmp_path, "saved-overwritten", program).notes[0]
