"""Collectives write their output in native code and leave its version alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from inplace_lens.tracer import internals
from inplace_lens.tracer.patches import Function
from inplace_lens.tracer.recording.mode import hide_tracer_frames
from inplace_lens.tracer.recording.stacks import here
from inplace_lens.tracer.recording.storages import tensors_in
from inplace_lens.tracer.recording.writes import OpenWrite
from inplace_lens.tracer.session import Session

# These gather the same parameters into the same memory again and again.
_SHARDING_PACKAGES = ("fsdp", "deepspeed", "fairscale")


def install(session: Session) -> None:
    if not torch.distributed.is_available():
        return

    def logging(operation: str) -> Callable[[Function], Function]:
        def wrap(original: Function) -> Function:
            def collective(*args: Any, **kwargs: Any) -> Any:
                if is_dynamo_compiling():
                    return original(*args, **kwargs)
                opened = session.shielded(_begin, session, operation, args[1:2])
                try:
                    result = original(*args, **kwargs)
                except BaseException as error:
                    hide_tracer_frames(error)
                    raise
                if opened is not None:
                    session.shielded(session.writes.finish, opened)
                return result

            return collective

        return wrap

    group = torch.distributed.ProcessGroup
    for operation, methods in internals.COLLECTIVES.items():
        for method in methods.split():
            if hasattr(group, method):
                session.patches.wrap(group, method, logging(operation))
    session.patches.wrap(*internals.patch_point("buffer broadcast"), logging("broadcast"))


def _begin(session: Session, operation: str, output: Any) -> OpenWrite | None:
    stack = here()
    folders = {folder for code, _ in stack[:8] for folder in code.co_filename.replace("\\", "/").split("/")[:-1]}
    if not session.active or folders.intersection(_SHARDING_PACKAGES):
        return None
    return session.writes.begin(operation, stack, tensors_in(output), via="collective")
