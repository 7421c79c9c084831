"""Wraps the constructors of torch's modules that can be told to write in place."""

from __future__ import annotations

import inspect
from typing import Any

from torch import nn
from torch.compiler import is_dynamo_compiling

from inplace_lens.tracer.patches import Function
from inplace_lens.tracer.recording.constructors import module_built
from inplace_lens.tracer.recording.mode import hide_tracer_frames
from inplace_lens.tracer.session import Session


def install(session: Session) -> None:
    def noting(constructor: Function) -> Function:
        def construct(self: nn.Module, *args: Any, **kwargs: Any) -> None:
            if is_dynamo_compiling():
                constructor(self, *args, **kwargs)
                return
            try:
                constructor(self, *args, **kwargs)
            except BaseException as error:
                hide_tracer_frames(error)
                raise
            session.shielded(module_built, self)

        return construct

    public = [item for item in vars(nn).values() if isinstance(item, type) and issubclass(item, nn.Module)]
    for cls in {base for module in public for base in module.__mro__}:
        constructor = vars(cls).get("__init__")
        if inspect.isfunction(constructor) and {"inplace", "max_norm"}.intersection(constructor.__code__.co_varnames):
            session.patches.wrap(cls, "__init__", noting)
