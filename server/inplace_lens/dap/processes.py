"""Ends a program with all that it started. debugpy ends only its process group, which torchrun's ranks leave."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path


def end_process_tree(root: int) -> None:
    # On Windows debugpy puts the program in a job object, which holds its children too.
    if sys.platform != "win32":
        parents = _parents()
        tree = [root]
        for process in tree:
            tree.extend(child for child, parent in parents.items() if parent == process)
        # Parents go first, so that none sees a child die and starts another.
        for process in tree:
            with contextlib.suppress(OSError):
                os.kill(process, signal.SIGKILL)


def _parents() -> dict[int, int]:
    parents = {}
    if sys.platform == "linux":
        for status in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                # The name, in brackets, may hold anything; the state and the parent follow it.
                parents[int(status.name)] = int((status / "stat").read_bytes().rpartition(b")")[2].split()[1])
    else:
        with contextlib.suppress(OSError):
            listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True).stdout
            parents = {int(child): int(parent) for child, parent in map(bytes.split, listing.splitlines())}
    return parents
