"""Running the user's program in the foreground, as if we were not there."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FrameType

from inplace_lens.findings import UserError

_POLL_SECONDS = 1.0
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


def run_in_foreground(argv: Sequence[str], environment: Mapping[str, str], while_waiting: Callable[[], None]) -> int:
    """The program shares our streams and gets our signals. Returns its status, negative for a signal."""
    try:
        process = subprocess.Popen(argv, env=environment, close_fds=False)
    except OSError as error:
        raise UserError(f"cannot start {argv[0]}: {error.strerror}. Check that it is an executable.") from None

    def forward(number: int, _frame: FrameType | None) -> None:
        # A terminal sends Ctrl+C to the program as well, and a second one would cut its clean-up short.
        if signal.Signals(number).name not in ("SIGINT", "SIGQUIT") or not _shares_terminal():
            process.send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)]
    previous = {number: signal.signal(number, forward) for number in numbers}
    try:
        while True:
            try:
                return process.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                _carefully(while_waiting)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _carefully(action: Callable[[], None]) -> None:
    try:
        action()
    except (OSError, UserError):
        # The same is tried again when the program has ended; it must not be abandoned now.
        return


def _shares_terminal() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def end_like(status: int) -> int:
    """The exit code to pass on. If a signal killed the program, it now ends this process too."""
    if status >= 0:
        return status
    sys.stdout.flush()
    sys.stderr.flush()
    if -status in (signal.SIGINT, signal.SIGTERM):
        signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return 128 - status
