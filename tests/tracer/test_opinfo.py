"""Every in-place variant and `out=` form in torch's own database of operators is blamed when it writes."""

import contextlib
import itertools
import sys
import warnings

import pytest
import torch

import inplace_lens
from tests.support.torch_databases import op_db

DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
SAMPLES_TRIED = 6


class Keep(torch.autograd.Function):
    """Saves a tensor of any dtype."""

    @staticmethod
    def forward(ctx, weight, kept):
        ctx.save_for_backward(kept)
        return weight.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad * len(ctx.saved_tensors), None


def write_in_place(op, sample, target):
    return op.inplace_variant(target, *sample.args, **sample.kwargs), sys._getframe().f_lineno


def write_to_out(op, sample, target):
    return op.op(sample.input, *sample.args, **sample.kwargs, out=target), sys._getframe().f_lineno


def samples(op):
    for dtype in DTYPES:
        if dtype in op.supported_dtypes("cpu"):
            yield from itertools.islice(op.sample_inputs("cpu", dtype), SAMPLES_TRIED)


def new_target(op, sample, write):
    if write is write_in_place:
        return sample.input.clone()
    result = op.op(sample.input, *sample.args, **sample.kwargs)
    return result.clone() if isinstance(result, torch.Tensor) else tuple(part.clone() for part in result)


def first_of(target):
    return target if isinstance(target, torch.Tensor) else target[0]


def writing_sample(op, write):
    """The first sample on which this form works and moves the version."""
    for sample in samples(op):
        with contextlib.suppress(Exception):
            target = new_target(op, sample, write)
            before = first_of(target)._version
            write(op, sample, target)
            if first_of(target)._version != before and first_of(target).layout is torch.strided:
                return sample
    return None


@pytest.mark.parametrize(
    ("write", "has_form", "at_least"),
    [(write_in_place, lambda op: op.inplace_variant, 140), (write_to_out, lambda op: op.supports_out, 330)],
    ids=["in-place", "out"],
)
def test_the_writing_line_is_blamed(write, has_form, at_least):
    warnings.simplefilter("ignore")
    chosen = [(op, sample) for op in op_db if has_form(op) and (sample := writing_sample(op, write))]
    missed = []
    with inplace_lens.trace(quiet=True) as trace:
        for op, sample in chosen:
            target = new_target(op, sample, write)
            loss = Keep.apply(torch.ones((), requires_grad=True), first_of(target))
            _, line = write(op, sample, target)
            with contextlib.suppress(RuntimeError):
                loss.backward()
            if [finding.cause and finding.cause.line for finding in trace.take()] != [line]:
                missed.append(op.name)
    assert missed == []
    assert len(chosen) >= at_least
