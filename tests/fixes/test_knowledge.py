"""The few facts about torch that the remedies rely on, checked against torch."""

import pytest
import torch
import torch.nn.functional as F

from inplace_lens.fixes.remedies.out_of_place import NO_TWIN
from inplace_lens.fixes.syntax.expressions import is_in_place_name
from inplace_lens.fixes.syntax.sharing import COMPUTING, FUNCTIONS_ONLY


def argument_lists():
    def square():
        return torch.rand(2, 2) + 0.1

    index = torch.tensor([[0, 1], [1, 0]])
    rests = [(), (square(),), (0,), (1,), (1, 1), (square(), square()), (0, index), (0, index[0]), (0, index, square())]
    rests += [(index > 0, 0.0), (index > 0, square()), (index[0],)]
    others = [([square()],), (torch.rand(2), torch.rand(2)), (torch.rand(1, 2, 2), torch.rand(1, 2, 2))]
    return [(square(), *rest) for rest in rests] + others


def results(function):
    for arguments in argument_lists():
        try:
            yield arguments, function(*arguments)
        except (TypeError, RuntimeError, IndexError, ValueError, AttributeError):
            continue


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(COMPUTING))
def test_a_computing_operation_writes_nothing_and_returns_new_memory(name):
    functions = [getattr(owner, name) for owner in (torch, torch.Tensor, F) if hasattr(owner, name)]
    # A second positional argument of an activation is its `inplace` flag, which the remedies look for themselves.
    calls = [
        call
        for f in functions
        for call in results(f)
        if name not in ("relu", "silu", "elu", "leaky_relu") or len(call[0]) == 1
    ]
    calls = [(arguments, result) for arguments, result in calls if torch.is_tensor(result)]
    assert calls
    for arguments, result in calls:
        for given in (part for a in arguments for part in (a if isinstance(a, list) else [a]) if torch.is_tensor(part)):
            assert given._version == 0
            assert result.untyped_storage().data_ptr() != given.untyped_storage().data_ptr()


def test_the_computing_operations_that_are_no_methods_are_listed():
    assert {name for name in COMPUTING if not hasattr(torch.Tensor, name)} == FUNCTIONS_ONLY


@pytest.mark.filterwarnings("ignore")
def test_each_in_place_method_has_a_twin_that_gives_the_same_unless_it_is_listed():
    names = [name for name in dir(torch.Tensor) if is_in_place_name(name) and not name.startswith("_")]
    compared = 0
    for name in set(names) - NO_TWIN:
        twin = getattr(torch.Tensor, name[:-1])
        for (first, *rest), expected in results(twin):
            try:
                written = getattr(first.clone(), name)(*rest)
            except (TypeError, RuntimeError):
                continue
            torch.testing.assert_close(written, expected, equal_nan=True, msg=name)
            compared += 1
    assert compared > 100
