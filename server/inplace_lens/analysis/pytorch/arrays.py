"""NumPy arrays, as far as they share memory with tensors or carry a value that has lost its graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.containers import Sequence
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Call, Native, Unknown, Value, Visit
from inplace_lens.analysis.pytorch.graph import Flow, Grad, Storage
from inplace_lens.analysis.pytorch.shapes import dtype_named
from inplace_lens.analysis.pytorch.tensor import ALL_ROWS, NO_FLOW, Layout, Tensor, flow_of, leaves_of, sure_tensor

if TYPE_CHECKING:
    from inplace_lens.analysis.pytorch.world import TorchWorld

_VIEWS = ("reshape", "view", "ravel", "squeeze", "transpose", "swapaxes", "expand_dims", "asarray", "atleast_2d")
_WRITERS = ("fill", "sort", "put", "copyto", "shuffle", "fill_diagonal", "place", "putmask")
_DOUBLES = ("zeros", "ones", "empty", "eye", "linspace", "rand", "randn", "random", "uniform", "normal")
_KEEP_TYPE = ("copy", "zeros_like", "ones_like", "empty_like", "clip")
# With no more than this many arguments.
_ONE_INTEGER = {"randint": 2, "integers": 2, "argmax": 1}
_NUMBERS = ("shape", "size", "ndim", "dtype")


class Array(Value):
    """Anything that NumPy returned. It is `sure` to be an array, and not a scalar, once torch has shared it."""

    sure = False
    whole = True

    def __init__(self, world: TorchWorld, storage: Storage, dtype: str | None, flow: Flow = NO_FLOW) -> None:
        self.world = world
        self.storage = storage
        self.dtype = dtype
        self.flow = flow

    def view(self, whole: bool, sure: bool) -> Array:
        view = Array(self.world, self.storage, self.dtype, self.flow)
        view.whole, view.sure = self.whole and whole, sure
        return view

    def write(self, operation: str) -> None:
        if self.storage.saved:
            target = tensor_of(self.world, self)
            target.spelled = self.spelled
            self.world.tape.update(target, operation, via="numpy", refuses_expanded=False)

    def attribute(self, run: Run, name: str) -> Any:
        if name in _NUMBERS:
            return Unknown(name, tuple if name == "shape" else int)
        return self.view(True, self.sure) if name == "T" else Native(self._method, name)

    def _method(self, run: Run, name: str, call: Call) -> Any:
        if name == "astype":
            return Array(self.world, Storage(run.site()), dtype_named(call.get(0, "dtype")), self.flow)
        if name in ("item", "tolist"):
            number = Unknown(kind=float)
            number.traits = self.flow
            return number
        # A generator's methods take the array; an array's own take themselves.
        return call_numpy(self.world, name, call if name == "shuffle" else call.prepend(self), is_method=True)

    def item(self, run: Run, index: Any) -> Any:
        parts = index.items if type(index) is Sequence and index.is_tuple else (index,)
        if all(part in (None, ...) or isinstance(part, (slice, int)) or _is_number(part) for part in parts):
            whole = all(part in (None, ..., slice(None)) for part in parts)
            return self.view(whole, self.sure and any(isinstance(part, slice) for part in parts))
        return Array(self.world, Storage(run.site()), self.dtype, self.flow)

    def set_item(self, run: Run, index: Any, value: Any) -> None:
        part = self.item(run, index)
        target = part if part.storage is self.storage else self.view(False, True)
        target.spelled = self.spelled
        target.write("__setitem__")
        self.flow = self.flow if self.flow.cuts else _flow_from(self.world, [value])

    def each(self, run: Run, visit: Visit) -> bool:
        if visit(self.view(False, False)):
            visit(self.view(False, False))
        return False

    def truth(self, run: Run) -> Any:
        return Unknown(kind=bool)


def _is_number(value: Any) -> bool:
    return isinstance(value, Unknown) and value.kind is int


def _flow_from(world: TorchWorld, values: list[Any]) -> Flow:
    cuts = world.tape.cuts_from([flow_of(leaf) for value in values for leaf in leaves_of(value)], "numpy")
    return Flow(Grad.NO, None, cuts) if cuts else NO_FLOW


def array_of(tensor: Tensor) -> Array:
    array = Array(tensor.world, tensor.storage, tensor.dtype, _flow_from(tensor.world, [tensor]))
    array.sure, array.whole = tensor.doubt is None, tensor.rows == ALL_ROWS
    if tensor.doubt:
        array.storage = Storage(tensor.world.run.site())
    return array


def tensor_of(world: TorchWorld, array: Array) -> Tensor:
    array.sure = True
    tensor = Tensor(world, array.storage)
    # Each `from_numpy` has a version counter of its own.
    tensor.counter, tensor.cuts, tensor.dtype, tensor.layout = object(), array.flow.cuts, array.dtype, Layout.ASSUMED
    tensor.rows, tensor.views = ALL_ROWS if array.whole else None, (world.run.site(),)
    return tensor


def call_numpy(world: TorchWorld, name: str, call: Call, is_method: bool = False) -> Any:
    first, out = call.get(0), call.kwargs.get("out")
    if (
        name in _ONE_INTEGER
        and len(call.args) <= _ONE_INTEGER[name] + (is_method and name != "argmax")
        and not call.kwargs
    ):
        return Unknown(kind=int)
    if name == "asarray" and (tensor := sure_tensor(first)):
        first = array_of(tensor)
    if isinstance(out, Array):
        out.write(name)
        return out
    if isinstance(first, Array) and name in _WRITERS and (is_method or name != "sort"):
        first.write(name)
        return None
    dtype = dtype_named(call.kwargs["dtype"]) if "dtype" in call.kwargs else None
    if isinstance(first, Array) and name in _VIEWS and dtype in (None, first.dtype):
        return first.view(True, first.sure)
    if "dtype" not in call.kwargs:
        keeps = name in _KEEP_TYPE and isinstance(first, Array)
        dtype = first.dtype if keeps else dtype_named(call.get(1)) or ("float64" if name in _DOUBLES else None)
    return Array(world, Storage(world.run.site()), dtype, _flow_from(world, call.values()))


def operate_on_arrays(world: TorchWorld, word: str, left: Any, right: Any, in_place: bool) -> Any:
    if in_place and isinstance(left, Array):
        # Once its memory is saved, an array that was passed whole cannot be a scalar.
        if left.sure or left.whole:
            left.write(f"{word}_")
        return left
    types = {each.dtype for each in (left, right) if isinstance(each, Array)}
    dtype = types.pop() if len(types) == 1 and word in ("add", "sub", "mul", "truediv") else None
    return Array(world, Storage(world.run.site()), dtype, _flow_from(world, [left, right]))
