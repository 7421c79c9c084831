"""The breakpoints and exception filters that the editor has set, kept so that a rerun can have them too."""

from __future__ import annotations

import contextlib

from inplace_lens.dap.backend import Backend
from inplace_lens.dap.channel import RequestError
from inplace_lens.dap.framing import Message
from inplace_lens.dap.protocol import SAVED_OVERWRITTEN_FILTER, UNTRACKED_WRITE_FILTER
from inplace_lens.tracer.debugger.messages import Destination, Wishes

_FILTERS = "setExceptionBreakpoints"
_BREAKPOINTS = ("setBreakpoints", "setFunctionBreakpoints")
_OTHER_SETTINGS = (_FILTERS, "setDebuggerProperty", "setPydevdSourceMap")


class Breakpoints:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str | None], Message] = {}
        self._held_back = False

    def remember(self, request: Message) -> None:
        command, arguments = request["command"], request["arguments"]
        if command in (*_BREAKPOINTS, *_OTHER_SETTINGS):
            source = arguments.get("source")
            self._latest[command, source.get("path") if isinstance(source, dict) else None] = arguments

    def wishes(self, destination: Destination | None) -> Wishes:
        filters = self._latest.get((_FILTERS, None), {}).get("filters", ())
        return Wishes(UNTRACKED_WRITE_FILTER in filters, SAVED_OVERWRITTEN_FILTER in filters, destination)

    async def restore(self, backend: Backend, hold_back: bool) -> None:
        """`hold_back` leaves the breakpoints for `release`, so that they do not stop the rerun in every iteration."""
        self._held_back = hold_back
        await self._send(backend, _OTHER_SETTINGS if hold_back else (*_OTHER_SETTINGS, *_BREAKPOINTS))

    async def release(self, backend: Backend) -> None:
        if self._held_back:
            self._held_back = False
            await self._send(backend, _BREAKPOINTS)

    async def _send(self, backend: Backend, commands: tuple[str, ...]) -> None:
        for (command, _), arguments in list(self._latest.items()):
            if command in commands:
                # What debugpy refuses now it refused the first time, and the editor was told then.
                with contextlib.suppress(RequestError):
                    await backend.request(command, arguments)
