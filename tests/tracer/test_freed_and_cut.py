"""freed-graph and graph-cut."""

import pytest

from tests.support.tracing import expect


@pytest.mark.parametrize(
    ("kind", "finish"),
    [
        ("freed-graph", "loss.backward()  # cause\n            optimizer.step()"),
        ("stale-graph", "loss.backward(retain_graph=True)  # retained\n            optimizer.step()  # cause"),
    ],
)
@pytest.mark.parametrize(
    "carry",
    [
        "state = cell(x, state)  # origin\n            loss = state.sum()",
        "box.state = cell(x, box.state)  # origin\n            loss = box.state.sum()",
        "new = cell(x, box.state)\n            box.state = new  # origin\n            loss = new.sum()",
        "total = total + cell(x, x).sum()  # origin\n            loss = total / 2",
        "parts.append(cell(x, x).sum())  # origin\n            loss = sum(parts)",
    ],
)
def test_the_line_that_carries_the_old_graph(tmp_path, kind, finish, carry):
    program = f"""
        cell, x, box = nn.GRUCell(2, 2), torch.ones(1, 2, requires_grad=True), lambda: None
        optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
        state, box.state, total, parts = None, None, 0, []
        for step in range(3):
            {carry}
            {finish}
    """
    finding = expect(tmp_path, kind, program)
    assert finding.iteration == 2
    assert kind == "stale-graph" or "detach the carried value" in finding.notes[-1]


@pytest.mark.parametrize(
    ("passes", "advice", "has_origin"),
    [
        ("(slope,) = grad(y.sum(), x)  # cause\n(y + slope).sum().backward()", "`create_graph=True`", False),
        ("rows = [grad(y[i], x) for i in range(2)]  # cause", "a forward pass of its own", True),
        ("y[0].backward()  # cause\ny[1].backward()", "call `backward()` once", True),
        ("a, b = y[0], y[1]\na.backward()  # cause\nb.backward()", "call `backward()` once", False),
    ],
)
def test_detaching_is_not_the_advice_within_one_step(tmp_path, passes, advice, has_origin):
    program = f"from torch.autograd import grad\nx = torch.ones(2, requires_grad=True)\ny = x.exp()  # saved\n{passes}"
    finding = expect(tmp_path, "freed-graph", program)
    assert len(finding.notes) == 2
    assert advice in finding.notes[1]
    assert (finding.origin is not None) == has_origin


def test_a_loop_that_trains_with_grad_carries_its_graph_like_any_other(tmp_path):
    program = """
        w = torch.ones(2, requires_grad=True)
        state = torch.ones(2)
        for step in range(3):
            state = (state + w).tanh()  # origin
            (slope,) = torch.autograd.grad(state.sum(), w)  # cause
            w.data -= slope
    """
    assert "detach the carried value" in expect(tmp_path, "freed-graph", program).notes[1]


@pytest.mark.parametrize("guilty", ["first", "second"])
def test_the_right_one_of_two_backward_lines_is_blamed_late_in_a_loop(tmp_path, guilty):
    marks = {name: "  # cause" if name == guilty else "" for name in ("first", "second")}
    program = f"""
        w = torch.ones(2, requires_grad=True)
        for step in range(30):
            first, second = w.exp().sum(), w.sin().sum()  # saved
            first.backward(){marks["first"]}
            second.backward(){marks["second"]}
        ({guilty} + w.cos().sum()).backward()  # backward
    """
    expect(tmp_path, "freed-graph", program)


@pytest.mark.parametrize(
    "cut",
    [
        "out.detach()",
        "out.data",
        "torch.autograd.Variable(out)",
        "torch.autograd.Variable(out.data)",
        "torch.tensor(out.sum().item())",
        "torch.tensor(float(out.sum()))",
        "torch.Tensor(out.tolist())",
        "torch.from_numpy(out.detach().numpy() * 2)",
        "torch.tensor([out.sum(), out.mean()])",
        "out.argmax().float()",
        "out.max(0).indices.float()",
        "(out > 0).float()",
        "out.long().float()",
        "out.clone().detach_()",
    ],
)
def test_the_cut_is_blamed_and_logging_is_not(tmp_path, cut):
    program = f"""
        out = nn.Linear(2, 2)(torch.ones(2))
        log = [out.detach().sum().item()]
        value = {cut}  # cause
        log.append(out.mean().item()); preview = out.detach() * 2
        loss = (value * 2 - torch.zeros_like(out).sum()).square().sum()
        loss.backward()  # backward
    """
    expect(tmp_path, "graph-cut", program)


@pytest.mark.parametrize(
    ("cut", "advice"),
    [
        ("torch.autograd.grad(x.exp().sum(), x)[0]", "create_graph=True"),
        ("torch.autograd.functional.jacobian(torch.exp, x)", "create_graph=True"),
        ("torch.distributions.Normal(x, 1).sample()", "rsample()"),
        ("torch.distributions.Categorical(logits=x).sample().float()", "log_prob"),
    ],
)
def test_a_cut_inside_torch_names_the_way_to_keep_the_graph(tmp_path, cut, advice):
    program = f"""
        x = torch.ones(2, requires_grad=True)
        value = {cut}  # cause
        value.square().sum().backward()
    """
    finding = expect(tmp_path, "graph-cut", program)
    assert any(advice in text for text in (finding.cause.label, *finding.notes))


def test_plain_numbers_are_followed_through_a_function_and_a_list(tmp_path):
    program = """
        def distance(out):
            shown = out.mean().item()
            number = out.sum().item()  # cause
            print(shown)
            return number * 2
        out, parts = nn.Linear(2, 2)(torch.ones(2)), []
        parts.append(distance(out))
        print(out.max().item())
        loss = torch.tensor(parts).mean()
        loss.backward()
    """
    expect(tmp_path, "graph-cut", program)


@pytest.mark.parametrize(
    "switch",
    [
        "with torch.no_grad():  # cause\n            out = model(x)",
        "with torch.set_grad_enabled(False):  # cause\n            out = model(x)",
        "@torch.no_grad()  # cause\n        def predict(): return model(x)\n        out = predict()",
        "torch.set_grad_enabled(False)  # cause\n        out = model(x)\n        torch.set_grad_enabled(True)",
        "model.requires_grad_(False)  # cause\n        out = model(x)",
        "for p in model.parameters():\n            p.requires_grad = False  # cause\n        out = model(x)",
    ],
)
def test_gradients_switched_off(tmp_path, switch):
    program = f"""
        model, teacher, x = nn.Linear(2, 2), nn.Linear(2, 2), torch.ones(2)
        print(model.weight.detach().norm())
        {switch}
        with torch.no_grad():
            target = teacher(x)
        F.mse_loss(out, target).backward()
    """
    expect(tmp_path, "graph-cut", program)


def test_plain_numbers_are_followed_from_one_method_to_another(tmp_path):
    program = """
        class Agent:
            scores, log = [], []
            def act(self, out):
                self.scores.append(out.sum().item())  # cause
                self.log.append(out.mean().item())
            def learn(self):
                scores = torch.tensor(self.scores)
                scores.sum().backward()
        Agent().act(nn.Linear(2, 2)(torch.ones(2)))
        Agent().learn()
    """
    expect(tmp_path, "graph-cut", program)


def test_of_two_cuts_the_left_operand_is_blamed_and_the_other_is_named(tmp_path):
    program = """
        model = nn.Linear(2, 2)
        log_prob = model(torch.ones(2)).detach()  # cause
        with torch.no_grad():
            advantage = model(torch.ones(2))
        (log_prob * advantage).sum().backward()
    """
    assert "program0.py:4" in expect(tmp_path, "graph-cut", program).notes[0]


def test_a_global_switch_is_blamed_rather_than_a_block_that_has_ended(tmp_path):
    program = """
        torch.set_grad_enabled(False)  # cause
        with torch.no_grad(): pass
        with torch.enable_grad(): pass
        out = nn.Linear(2, 2)(torch.ones(2))
        torch.set_grad_enabled(True)
        out.sum().backward()
    """
    expect(tmp_path, "graph-cut", program)


def test_a_parameter_that_was_born_frozen(tmp_path):
    program = """
        w = nn.Parameter(torch.ones(2), requires_grad=False)  # cause
        (w * 2).sum().backward()
    """
    expect(tmp_path, "graph-cut", program)


def test_a_frozen_head_is_blamed_rather_than_features_computed_without_grad(tmp_path):
    program = """
        encoder, head = nn.Linear(2, 2), nn.Linear(2, 1)
        optimizer = torch.optim.SGD(head.parameters(), lr=0.1)
        head.requires_grad_(False)  # cause
        with torch.no_grad():
            features = encoder(torch.ones(2))
        head(features).sum().backward()
    """
    expect(tmp_path, "graph-cut", program)


def test_a_loss_that_never_had_a_graph_blames_no_line(tmp_path):
    program = """
        print(torch.ones(2, requires_grad=True).sum().item())
        (torch.ones(2) * 2).sum().backward()  # backward
    """
    expect(tmp_path, "graph-cut", program)
