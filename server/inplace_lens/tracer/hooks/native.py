"""Calls whose insides the mode may not see: custom Functions, TorchScript and compiled graphs."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from inplace_lens.tracer import internals
from inplace_lens.tracer.explain.slots import kept_on_context, saved_in
from inplace_lens.tracer.patches import Function
from inplace_lens.tracer.recording.mode import hide_tracer_frames
from inplace_lens.tracer.recording.snapshots import is_young
from inplace_lens.tracer.recording.stacks import here
from inplace_lens.tracer.recording.stamps import WRITTEN_INSIDE, nodes_since
from inplace_lens.tracer.recording.storages import record_of, tensors_in
from inplace_lens.tracer.recording.writes import OpenWrite
from inplace_lens.tracer.session import Session

SCRIPT = "TorchScript"


def install_for_custom_functions(session: Session) -> None:
    owner, engine_apply = internals.engine_apply()

    def apply(cls: type, *args: Any, **kwargs: Any) -> Any:
        return _call_opaque(session, "apply", engine_apply.__get__(None, cls), args, kwargs)

    session.patches.replace(owner, "apply", classmethod(apply))


def install_for_compiled_code(session: Session) -> None:
    def as_one_call(original: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            return _call_opaque(session, SCRIPT, original, args, kwargs)

        return call

    def as_write(bump: Function) -> Function:
        def increment(tensors: Any) -> Any:
            if is_dynamo_compiling():
                return bump(tensors)
            tensors = tensors if isinstance(tensors, Tensor) else tuple(tensors)
            opened = session.shielded(_begin, session, "compiled code", (tensors,))
            bump(tensors)
            if opened is not None:
                session.shielded(session.writes.finish, opened)

        return increment

    session.patches.wrap(*internals.patch_point("script function"), as_one_call)
    session.patches.wrap(*internals.patch_point("script method"), as_one_call)
    # Compiled kernels write memory directly, and tell autograd through this.
    session.patches.wrap(*internals.patch_point("version bump"), as_write)


def _call_opaque(session: Session, operation: str, function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    if is_dynamo_compiling():
        return function(*args, **kwargs)
    opened = session.shielded(_begin, session, operation, (*args, *kwargs.values()))
    first = internals.next_sequence()
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        hide_tracer_frames(error)
        raise
    if opened is not None:
        session.shielded(_finish, session, opened, args, result, first)
    return result


def _begin(session: Session, operation: str, args: Any) -> OpenWrite | None:
    if not session.active or internals.is_being_compiled():
        return None
    return session.writes.begin(operation, here(), tensors_in(args), may_write=True)


def _finish(session: Session, opened: OpenWrite, args: Any, result: Any, first: int) -> None:
    session.writes.finish(opened)
    values = result.values() if isinstance(result, dict) else (result,)
    outputs, call = list(tensors_in(values)), opened.call
    if internals.next_sequence() != first:
        session.operations.stamp(outputs, first, call.stack)
        for saved in (saved for output in outputs[:1] for saved in kept_on_context(output.grad_fn)):
            if saved.tensor is not None and (record := record_of(saved.tensor)):
                record.exposed = record.checked_at_backward = True
    if call.operation == SCRIPT and is_young(call.site):
        # A tensor that is stale already was written inside this call.
        for node in nodes_since([output.grad_fn for output in outputs], first):
            if any(saved.refusal for saved in saved_in(node)):
                node.metadata[WRITTEN_INSIDE] = call
