"""One end of a DAP connection. A thread does the reading, because asyncio cannot read standard input on Windows."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import threading
from collections.abc import AsyncIterator, Callable
from typing import IO

from inplace_lens.dap.framing import Malformed, Message, frame, read_messages

_CLOSED = {"type": "response", "success": False, "message": "the debugged program has ended."}


class RequestError(Exception):
    """The other end refused a request, or went away before answering."""


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._outgoing = outgoing
        self._numbers = itertools.count(1)
        self._inbox: asyncio.Queue[Message | Malformed | None] = asyncio.Queue()
        self._awaited: dict[int, asyncio.Future[Message]] = {}
        self._relayed: dict[int, Callable[[Message], None]] = {}
        self._listening = True
        threading.Thread(target=self._read, args=(incoming, asyncio.get_running_loop()), daemon=True).start()

    async def messages(self) -> AsyncIterator[Message]:
        """Requests and events. Answers to relayed requests are passed on from here, to keep their place in line."""
        while (message := await self._inbox.get()) is not None:
            if isinstance(message, Malformed):
                self.refuse({}, f"malformed message: {message.reason}.")
            elif message.get("type") != "response":
                yield message
            elif pass_on := self._relayed.pop(_answered(message), None):
                pass_on(message)
        while self._relayed:
            self._relayed.popitem()[1](_CLOSED)

    async def request(self, command: str, arguments: Message | None = None) -> Message:
        """The body of the answer. It overtakes waiting messages, so the reader of `messages` may await it."""
        if not self._listening:
            raise RequestError(_CLOSED["message"])
        answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._awaited[self.tell(command, arguments)] = answer
        response = await answer
        if not response.get("success"):
            raise RequestError(response.get("message") or f"`{command}` failed.")
        return response.get("body") or {}

    def relay(self, request: Message, asker: Channel) -> None:
        """Pass on a request that came from `asker`, and later its answer."""

        def pass_on(response: Message) -> None:
            asker._respond(request, {key: response[key] for key in ("success", "message", "body") if key in response})

        if self._listening:
            self._relayed[self.tell(request["command"], request.get("arguments"))] = pass_on
        else:
            pass_on(_CLOSED)

    def tell(self, command: str, arguments: Message | None) -> int:
        """Send a request without waiting for its answer, and return its number."""
        return self._send({"type": "request", "command": command, "arguments": arguments or {}})

    def answer(self, request: Message, body: Message | None = None) -> None:
        self._respond(request, {"success": True, "body": body or {}})

    def refuse(self, request: Message, reason: str) -> None:
        self._respond(request, {"success": False, "message": reason, "body": {}})

    def emit(self, event: str, body: Message | None = None) -> None:
        self._send({"type": "event", "event": event, "body": body or {}})

    def say(self, text: str, category: str = "console") -> None:
        """A line for the debug console. Editors also show the category "important" as a notification."""
        self.emit("output", {"category": category, "output": f"{text}\n"})

    def stop_listening(self) -> None:
        self._listening = False
        while self._awaited:
            _settle(self._awaited.popitem()[1], _CLOSED)
        self._inbox.put_nowait(None)

    def _respond(self, request: Message, outcome: Message) -> None:
        number, command = request.get("seq"), request.get("command")
        about = {
            "request_seq": number if isinstance(number, int) else 0,
            "command": command if isinstance(command, str) else "",
        }
        self._send({"type": "response", **about, **outcome})

    def _send(self, message: Message) -> int:
        number = next(self._numbers)
        # When the other end has gone, the reading thread notices and ends the conversation.
        with contextlib.suppress(OSError, ValueError):
            self._outgoing.write(frame({"seq": number, **message}))
            self._outgoing.flush()
        return number

    def _read(self, incoming: IO[bytes], loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed first.
            with contextlib.suppress(OSError), incoming:
                for message in read_messages(incoming):
                    loop.call_soon_threadsafe(self._receive, message)
            loop.call_soon_threadsafe(self.stop_listening)

    def _receive(self, message: Message | Malformed) -> None:
        if isinstance(message, dict) and (answer := self._awaited.pop(_answered(message), None)):
            _settle(answer, message)
        else:
            self._inbox.put_nowait(message)


def _answered(message: Message) -> int:
    """The number of the request that a message answers, or 0."""
    number = message.get("request_seq")
    return number if message.get("type") == "response" and isinstance(number, int) else 0


def _settle(answer: asyncio.Future[Message], response: Message) -> None:
    if not answer.cancelled():
        answer.set_result(response)
