"""A `finally` block or an `__exit__` runs on every way out of its body, `return`, `break` and `continue` included."""

from __future__ import annotations

from inplace_lens.analysis.interpreter.heap import PathEnd
from inplace_lens.analysis.interpreter.run import Run


class Cleanup:
    """Made before the body runs. The paths that leave the body share one run of the clean-up code, and then part."""

    def __init__(self, run: Run) -> None:
        self._run = run
        frame = run.frame
        lists = [frame.returns, frame.loop.breaks, frame.loop.continues] if frame.loop else [frame.returns]
        self._before = [(ends, len(ends)) for ends in lists]
        self._waiting: list[tuple[list[PathEnd], PathEnd]] = []
        self._guard = run.guard

    def body_was_left(self) -> bool:
        return any(len(ends) > count for ends, count in self._before)

    def gather(self, alive: bool) -> None:
        """After the body: go on from all the paths that left it, and from its end if that is reached."""
        run = self._run
        for ends, count in self._before:
            self._waiting += ((ends, end) for end in ends[count:])
            del ends[count:]
        if self._waiting:
            self._guard = run.guard
            paths = sorted((end._replace(value=None) for _, end in self._waiting), key=lambda end: end.mark)
            run.converge([*paths, run.end()] if alive else paths)

    def release(self) -> None:
        """After the clean-up code: each path that was leaving goes on leaving, with what that code changed."""
        run = self._run
        for ends, end in self._waiting:
            ends.append(end._replace(mark=run.heap.mark()))
        if self._waiting:
            run.guard = self._guard
