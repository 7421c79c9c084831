"""The reference: the program as written, with each tensor cloned when it is saved and again when it is unpacked."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from inplace_lens.tracer.internals import patch_point
from inplace_lens.tracer.patches import Function, Patches


def clone_saved_tensors(patches: Patches) -> None:
    # Only the innermost hooks apply, so the program's own, and those of checkpointing, must clone as well.
    patches.wrap(*patch_point("saved hooks on"), _cloning)
    _push_hooks()
    patches.wrap(threading.Thread, "start", _with_hooks)


def _push_hooks() -> None:
    torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor).__enter__()


def _cloning(push: Function) -> Function:
    def push_cloning(pack: Callable[[Tensor], Any], unpack: Callable[[Any], Tensor]) -> None:
        push(lambda tensor: pack(_copy(tensor)), lambda packed: _copy(unpack(packed)))

    return push_cloning


def _copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone()


def _with_hooks(start: Function) -> Function:
    """The hooks belong to a thread."""

    def start_with_hooks(thread: threading.Thread) -> None:
        run = thread.run

        def run_with_hooks() -> None:
            _push_hooks()
            run()

        thread.run = run_with_hooks  # type: ignore[method-assign]
        start(thread)

    return start_with_hooks
