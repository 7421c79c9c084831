"""Bounds on the work for one file, so that recursion ends and time stays linear."""

from __future__ import annotations

from collections.abc import Callable

_STEPS_BETWEEN_CHECKS = 100


class Cancelled(Exception):
    """The caller no longer wants the result."""


class Exhausted(Exception):
    """An entry point has used its steps. What it found so far stands."""


class Budget:
    """Counts steps: one for a statement, and as many for other work as it costs."""

    def __init__(self, cancelled: Callable[[], bool] | None = None) -> None:
        self.used = 0
        self._cancelled = cancelled
        self._limit = 0
        self._next_check = 0

    def allow(self, steps: int) -> None:
        self._limit = self.used + steps
        self._next_check = self.used

    def spend(self, steps: int = 1) -> None:
        self.used += steps
        if self.used >= self._next_check:
            if self._cancelled is not None and self._cancelled():
                raise Cancelled
            if self.used >= self._limit:
                raise Exhausted
            self._next_check = min(self._limit, self.used + _STEPS_BETWEEN_CHECKS)
