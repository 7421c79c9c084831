"""A torch that is newer than any we have tried is checked at start-up."""

import pytest
import torch

import inplace_lens
from inplace_lens.findings import UserError
from inplace_lens.tracer import internals


def overwrite():
    y = torch.ones(2, requires_grad=True).exp().add_(1)
    try:
        y.sum().backward()
    except RuntimeError as error:
        return str(error)


def test_a_newer_torch_that_passes_is_traced_in_full(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "9.0.0")
    random_state = torch.get_rng_state()
    with inplace_lens.trace(quiet=True) as trace:
        overwrite()
    assert (len(trace.findings), trace.report().notices) == (1, ())
    assert torch.equal(random_state, torch.get_rng_state())


def test_what_fails_is_switched_off_with_a_message(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "9.0.0")
    monkeypatch.setitem(internals.PATCH_POINTS, "saved hooks on", ("_C._autograd", "_renamed"))
    with inplace_lens.trace(quiet=True) as trace:
        overwrite()
    assert len(trace.findings) == 1
    assert trace.report().notices == (
        "Tracing of saved-tensor hooks and checkpointing is off: it failed its self-check on torch 9.0.0.",
    )


def test_without_the_engine_hook_the_program_runs_untraced(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "9.0.0")
    monkeypatch.setitem(internals.PATCH_POINTS, "engine", ("autograd", "_renamed"))
    with inplace_lens.trace(quiet=True) as trace:
        assert torch._C._len_torch_function_stack() == 0
        assert "inplace operation" in overwrite()
    assert trace.report().notices == ("Tracing is off: it failed its self-check on torch 9.0.0.",)


def test_an_old_torch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.1.0")
    with pytest.raises(UserError, match=r"torch 2\.1\.0 is too old"), inplace_lens.trace():
        pass
