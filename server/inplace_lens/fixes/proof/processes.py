"""Two ways to start a trial: as a process of its own, or forked from one that has already imported torch."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inplace_lens.findings import Launch
from inplace_lens.findings.codec import encode

_POLL_SECONDS = 0.1
# The first entry of the path would be the working directory, whose modules must not shadow torch's imports.
_SERVE = "__import__('sys').path[0] = {0!r}; __import__('inplace_lens.tracer.proof.forking', fromlist='*').serve()"


@dataclass(frozen=True)
class Start:
    launch: Launch
    environment: dict[str, str]
    # What this trial adds to the environment.
    additions: dict[str, str]
    stdout: Path
    stderr: Path
    # Called often while the trial runs, which it ends by raising.
    check: Callable[[], None]


class Starter:
    def run(self, start: Start) -> int:
        """The trial's exit code."""
        with start.stdout.open("wb") as stdout, start.stderr.open("wb") as stderr:
            process = subprocess.Popen(
                start.launch.argv,
                cwd=start.launch.cwd,
                env={**start.environment, **start.additions},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(_POLL_SECONDS)
                start.check()
        finally:
            _end_group(process.pid)
            process.kill()
            process.wait()

    def close(self) -> None:
        """Nothing outlives a trial here."""


class ForkingStarter(Starter):
    """For trials of one interpreter and environment. It starts a process for each where it cannot fork."""

    _server: subprocess.Popen[bytes] | None = None

    def run(self, start: Start) -> int:
        if not _can_fork(start.launch):
            return super().run(start)
        try:
            server = self._server or self._start_server(start)
            return self._fork(server, start) if server.poll() is None else super().run(start)
        except BaseException:
            # The answer that was awaited would otherwise be taken for that of the next trial.
            self.close()
            raise

    def close(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            with server:
                server.kill()

    def _start_server(self, start: Start) -> subprocess.Popen[bytes]:
        launch = start.launch
        first_entry = os.path.dirname(os.path.realpath(os.path.join(launch.cwd, launch.program or "module")))
        self._server = server = subprocess.Popen(
            [launch.python, "-c", _SERVE.format(first_entry)],
            bufsize=0,
            cwd=launch.cwd,
            env=start.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        while (line := _answer(server, start.check)) != b"ready\n":
            if not line:
                server.wait()
                break
        return server

    @staticmethod
    def _fork(server: subprocess.Popen[bytes], start: Start) -> int:
        assert server.stdin is not None
        streams = [os.devnull, str(start.stdout), str(start.stderr)]
        request = {"launch": encode(start.launch), "environment": start.additions, "streams": streams}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        # This answer comes at once, and without it the child could not be ended.
        child = int(_answer(server, lambda: None) or 0)
        try:
            return int(_answer(server, start.check) or 1)
        finally:
            if child:
                _end_group(child)


def _answer(server: subprocess.Popen[bytes], check: Callable[[], None]) -> bytes:
    assert server.stdout is not None
    while not select.select([server.stdout], [], [], _POLL_SECONDS)[0]:
        check()
    return server.stdout.readline()


def _can_fork(launch: Launch) -> bool:
    """On macOS a fork after `import torch` can crash, and a command or a folder starts Python in its own way."""
    is_script = launch.program is not None and launch.program.endswith(".py")
    return sys.platform == "linux" and (is_script or launch.module is not None)


def _end_group(leader: int) -> None:
    """Ends the trial together with its workers."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
