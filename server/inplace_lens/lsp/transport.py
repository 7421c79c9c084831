"""Messages on stdio. pygls's own reader drops a malformed request unanswered, and its sender would wait for ever."""

from __future__ import annotations

import asyncio
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import IO, BinaryIO

MAX_MESSAGE_BYTES = 512 * 2**20
# Not anchored: after a wrong length, the rest of that body runs into the next header.
_CONTENT_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,18})\s*$", re.IGNORECASE)


def claim_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Take stdin and stdout for the protocol, so that no stray print or child process can touch them."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(sys.stderr.fileno(), 1)
    return incoming, outgoing


def read_messages(stream: IO[bytes]) -> Iterator[bytes | None]:
    """Each body, or None for headers without a usable length."""
    length, has_headers = None, False
    while line := stream.readline():
        if line.strip():
            has_headers = True
            if match := _CONTENT_LENGTH.search(line):
                length = int(match[1])
        elif has_headers:
            yield stream.read(length) if length is not None and length <= MAX_MESSAGE_BYTES else None
            length, has_headers = None, False


def start_reading(stream: BinaryIO, receive: Callable[[bytes | None], None], ended: Callable[[], None]) -> None:
    """Both callbacks run on the event loop."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        try:
            for body in read_messages(stream):
                loop.call_soon_threadsafe(receive, body)
        finally:
            loop.call_soon_threadsafe(ended)

    threading.Thread(target=read, name="stdin", daemon=True).start()
