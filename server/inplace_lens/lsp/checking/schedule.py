"""Which file to analyse next: what is being typed comes first, and only once the typing pauses."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
from dataclasses import dataclass, field
from enum import IntEnum

# Background work waits for a longer pause, as the next key would only throw it away.
QUIET_SECONDS = 0.5


class Priority(IntEnum):
    EDITED = 0
    OPENED = 1
    DEPENDENT = 2
    IMPORTER = 3


@dataclass(frozen=True)
class Job:
    path: str
    priority: Priority
    due: float
    # Its result is held back until then, in case the typing goes on.
    shown_from: float = 0.0
    cancelled: threading.Event = field(default_factory=threading.Event)


class Schedule:
    def __init__(self) -> None:
        self._waiting: dict[str, Job] = {}
        self._running: Job | None = None
        self._last_edit = -QUIET_SECONDS
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting) + (self._running is not None)

    def priority_of(self, path: str) -> Priority | None:
        """None when the file is neither waiting nor being analysed."""
        jobs = (self._waiting.get(path), self._running)
        return min((job.priority for job in jobs if job and job.path == path), default=None)

    def add(self, path: str, priority: Priority, delay: float = 0.0, head_start: float = 0.0) -> None:
        """The result is wanted after `delay`, and the work may begin `head_start` before that."""
        wanted = time.monotonic() + delay
        if priority is Priority.EDITED:
            self._last_edit = wanted
        waiting, running = self._waiting.get(path), self._running
        if waiting is None or priority <= waiting.priority:
            self._waiting[path] = Job(path, priority, wanted - head_start, wanted)
        if running is not None and (running.path == path or priority < running.priority):
            self.interrupt()
        self._changed.set()

    def drop(self, path: str) -> None:
        self._waiting.pop(path, None)

    def interrupt(self) -> None:
        if self._running is not None:
            self._running.cancelled.set()

    async def start_next(self, patience: float) -> Job | None:
        """None if nothing was asked for within that many seconds."""
        while True:
            self._changed.clear()
            job = min(self._waiting.values(), key=lambda job: (job.priority, job.due), default=None)
            wait = patience if job is None else self._due(job) - time.monotonic()
            if job is not None and wait <= 0:
                self._running = self._waiting.pop(job.path)
                return job
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._changed.wait(), wait)
            if job is None and not self._waiting:
                return None

    def _due(self, job: Job) -> float:
        return max(job.due, self._last_edit + QUIET_SECONDS) if job.priority is Priority.IMPORTER else job.due

    def finish(self, again: bool) -> None:
        """With `again`, the job that gave way returns to its place."""
        job, self._running = self._running, None
        if job is not None and again:
            waiting = self._waiting.get(job.path, job)
            self._waiting[job.path] = Job(
                job.path, min(job.priority, waiting.priority), waiting.due, waiting.shown_from
            )
