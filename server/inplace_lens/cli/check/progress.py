"""A progress bar that appears only on a terminal, and only once a run has turned out to be long."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0
_SECONDS_PER_FRAME = 0.1


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each file."""
    bar: Progress | None = None
    done, next_frame = 0, time.monotonic() + QUIET_SECONDS

    def advance() -> None:
        nonlocal bar, done, next_frame
        done += 1
        if time.monotonic() >= next_frame and sys.stderr.isatty():
            if bar is None:
                bar = _new_bar(total, done)
                bar.start()
            bar.update(bar.task_ids[0], completed=done, refresh=True)
            next_frame = time.monotonic() + _SECONDS_PER_FRAME

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def _new_bar(total: int, done: int) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Checking", BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("", total=total, completed=done)
    return bar
