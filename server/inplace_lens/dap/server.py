"""Runs one debug session on standard input and output."""

from __future__ import annotations

import asyncio
import os
import signal
import sys

from inplace_lens.dap.channel import Channel
from inplace_lens.dap.session import Session


def serve_stdio() -> None:
    asyncio.run(_serve())


async def _serve() -> None:
    # Copies, so that a stray `print` cannot enter the protocol, and a blocked read cannot hold up Python's exit.
    incoming = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    outgoing = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    sys.stdout = sys.stderr
    editor, loop = Channel(incoming, outgoing), asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: loop.call_soon_threadsafe(editor.stop_listening))
    await Session(editor).serve()
