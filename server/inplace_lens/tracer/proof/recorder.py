"""Writes down each backward pass and what each optimizer is given, and stops the program when that is enough."""

from __future__ import annotations

import contextlib
import itertools
import json
import multiprocessing
import os
import sys
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.optim import Optimizer

from inplace_lens.findings import Finding
from inplace_lens.tracer.internals import is_being_compiled, patch_point, unobserved, untransformed
from inplace_lens.tracer.observer import Observer
from inplace_lens.tracer.patches import Function, Patches
from inplace_lens.tracer.proof.settings import NUMBERS_PATTERN, Settings
from inplace_lens.tracer.proof.sketches import sketch

# After the failing pass: a wrong fix often agrees on the first step, and shows only in the next ones.
FEWEST_PASSES, MOST_PASSES, MOST_CPU_SECONDS = 8, 200, 5.0
_REMEMBERED_PASSES = 8


class Recorder(Observer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._failure = settings.failure
        self._failure_time: float | None = None
        self._passes = 0
        self._depth = 0
        # In the order of their making, which no fix changes.
        self._optimizers: WeakKeyDictionary[Optimizer, int] = WeakKeyDictionary()
        self._numbers = itertools.count()
        self._steps: Counter[int] = Counter()
        self._before_step: dict[int, tuple[int, list[Any]]] = {}
        self._recent_leaves: deque[dict[int, tuple[Tensor, Any]]] = deque(maxlen=_REMEMBERED_PASSES)

    def install(self, patches: Patches) -> None:
        patches.wrap(*patch_point("engine"), self._recording_engine)
        patches.wrap(Optimizer, "__init__", self._numbering)
        hooks = sys.modules[Optimizer.__module__]
        hooks.register_optimizer_step_pre_hook(self._step_begins)
        hooks.register_optimizer_step_post_hook(self._step_ends)

    def found(self, findings: tuple[Finding, ...], frame: FrameType | None) -> None:
        self._write("found")
        if self._failure is None:
            self._failure = self._passes

    @property
    def _is_recording(self) -> bool:
        return self._settings.record_from is not None and self._passes >= self._settings.record_from

    def _recording_engine(self, engine: Function) -> Function:
        def run_backward(outputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
            if self._settings.retain and len(args) > 1:
                args = (args[0], True, *args[2:])
            # Checkpointing runs a backward inside another, and the compiler runs one on its stand-ins.
            if self._depth or is_being_compiled():
                return engine(outputs, *args, **kwargs)
            self._stop_when_done()
            losses = [output for output in outputs if isinstance(output, Tensor)]
            if self._is_recording:
                with _unseen():
                    self._write("loss", tensors=[sketch(loss) for loss in losses])
            self._depth += 1
            try:
                gradients = engine(outputs, *args, **kwargs)
            finally:
                self._depth -= 1
            if self._is_recording:
                with _unseen():
                    self._write_gradients(losses, gradients)
            self._passes += 1
            self._write("pass")
            return gradients

        return run_backward

    def _write_gradients(self, losses: list[Tensor], returned: Sequence[Tensor | None] | None) -> None:
        """Those that `autograd.grad` returns, or else those of the leaves that no optimizer has."""
        if returned:
            self._write("returned", tensors=[sketch(gradient) for gradient in returned])
            return
        optimised = {id(parameter) for optimizer in self._optimizers for parameter in _parameters(optimizer)}
        leaves = {id(leaf): (leaf, sketch(leaf)) for leaf in _leaves(losses) if id(leaf) not in optimised}
        # A leaf whose value changes between passes is being trained by hand.
        earlier = {key: value for seen in self._recent_leaves for key, (_, value) in seen.items()}
        trained = [key in earlier and earlier[key] != value for key, (_, value) in leaves.items()]
        self._recent_leaves.append(leaves)
        self._write("leaves", tensors=[sketch(leaf.grad) for leaf, _ in leaves.values()], trained=trained)

    def _numbering(self, construct: Function) -> Function:
        def construct_and_number(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            construct(optimizer, *args, **kwargs)
            self._number_of(optimizer)

        return construct_and_number

    def _number_of(self, optimizer: Optimizer) -> int:
        if optimizer not in self._optimizers:
            self._optimizers[optimizer] = next(self._numbers)
        return self._optimizers[optimizer]

    def _step_begins(self, optimizer: Optimizer, *_: object) -> None:
        self._before_step[id(optimizer)] = self._passes, self._gradients_of(optimizer)

    def _step_ends(self, optimizer: Optimizer, *_: object) -> None:
        if (before := self._before_step.pop(id(optimizer), None)) is None:
            return
        number = self._number_of(optimizer)
        if self._is_recording:
            # With a closure, the gradients are computed during the step.
            gradients = before[1] if before[0] == self._passes else self._gradients_of(optimizer)
            with _unseen():
                trained = [parameter.requires_grad for parameter in _parameters(optimizer)]
            self._write("update", optimizer=number, step=self._steps[number], tensors=gradients, trained=trained)
        self._steps[number] += 1

    def _gradients_of(self, optimizer: Optimizer) -> list[Any]:
        with _unseen():
            return [sketch(parameter.grad) for parameter in _parameters(optimizer)] if self._is_recording else []

    def _stop_when_done(self) -> None:
        if self._failure is None or self._passes < self._failure:
            return
        self._failure_time = self._failure_time or time.process_time()
        beyond = self._passes - self._failure
        is_slow = time.process_time() - self._failure_time > MOST_CPU_SECONDS
        if beyond >= MOST_PASSES or (beyond >= FEWEST_PASSES and is_slow):
            self._write("stop")
            with contextlib.suppress(OSError, ValueError):
                sys.stdout.flush()
            # An exception could be caught, and the program's `finally` blocks would save a half-trained model.
            os._exit(0)

    def _write(self, event: str, **fields: object) -> None:
        process = f"{os.environ.get('RANK', '')}{multiprocessing.current_process().name}"
        path = os.path.join(self._settings.folder, NUMBERS_PATTERN.format(process.replace(":", "-")))
        with open(path, "a", encoding="utf-8") as file:
            file.write(json.dumps({"event": event, "pass": self._passes, **fields}) + "\n")


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    with unobserved(), untransformed(), torch.no_grad():
        yield


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _leaves(losses: list[Tensor]) -> Iterator[Tensor]:
    pending: list[Any] = [loss.grad_fn for loss in losses]
    seen = {None}
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += [child for child, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable
