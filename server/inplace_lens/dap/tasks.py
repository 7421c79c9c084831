"""Background work whose faults reach the user, where asyncio would only log them."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Coroutine
from typing import Any

from inplace_lens.dap.channel import Channel


class Tasks:
    def __init__(self, editor: Channel) -> None:
        self._editor = editor
        self._running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finish)
        return task

    async def cancel(self) -> None:
        others = self._running - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            details = "".join(traceback.format_exception(error))
            self._editor.say(f"inplace-lens: a fault in the debug adapter; please report it.\n{details}", "stderr")
