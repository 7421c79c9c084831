"""The bytes of the Debug Adapter Protocol: a Content-Length header, then JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

Message = dict[str, Any]

LONGEST_MESSAGE = 256 * 2**20
# Searched for, so that reading recovers after a body whose own header was wrong.
_LENGTH = re.compile(rb"Content-Length:\s*(\d{1,12})\s*$", re.IGNORECASE)
_OTHER_HEADER = re.compile(rb"(?!Content-Length)[\w-]+:", re.IGNORECASE)


@dataclass(frozen=True)
class Malformed:
    reason: str


def frame(message: Message) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def read_messages(stream: IO[bytes]) -> Iterator[Message | Malformed]:
    """Until the stream ends. Whatever is wrong with one message, the next is still read."""
    length, in_header = None, False
    while line := stream.readline(LONGEST_MESSAGE):
        if match := _LENGTH.search(line):
            length = int(match[1])
        elif _OTHER_HEADER.match(line):
            in_header = True
        elif line.strip():
            yield Malformed(f"expected a Content-Length header, not {line.strip()[:60].decode(errors='replace')!r}")
        elif length is not None:
            yield _parse(stream.read(length)) if length <= LONGEST_MESSAGE else Malformed(f"{length} bytes is too long")
            length, in_header = None, False
        elif in_header:
            yield Malformed("the header has no Content-Length")
            in_header = False


def _parse(body: bytes) -> Message | Malformed:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError) as error:
        return Malformed(f"it is not JSON ({error})")
    return message if isinstance(message, dict) else Malformed("it is not a JSON object")
