"""Writes to shared memory by forked processes. They see it at the same address, so they can leave each other word."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

from torch import Tensor

from inplace_lens.findings import Location
from inplace_lens.findings.codec import decode, encode
from inplace_lens.findings.files import write_atomically
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.internals import unwrap
from inplace_lens.tracer.recording.regions import region_of
from inplace_lens.tracer.recording.writes import OpenWrite


def shared_address(tensor: Tensor) -> int | None:
    if region_of(tensor) is None or not tensor.is_cpu:
        return None
    storage = unwrap(tensor).untyped_storage()
    return storage.data_ptr() if storage.is_shared() else None


def _remove_if_owner(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Siblings:
    """One file for each line and storage that a process has written; its modification time is the last write's."""

    def __init__(self) -> None:
        self._folder: Path | None = None

    def before_fork(self) -> None:
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="inplace-lens-"))
            atexit.register(_remove_if_owner, self._folder, os.getpid())

    def about_to_write(self, opened: OpenWrite) -> None:
        for tensor, _, _ in opened.targets if self._folder else ():
            address = shared_address(tensor)
            if address is None or self._folder is None:
                continue
            note = self._folder / f"{address}-{os.getpid()}-{id(opened.call.site)}.json"
            # The process that made the folder may have ended.
            with contextlib.suppress(FileNotFoundError):
                if not note.exists():
                    write_atomically(note, json.dumps(encode(locate(opened.call.stack))).encode())
                os.utime(note, ns=(time.time_ns(),) * 2)

    def only_writer(self, tensor: Tensor, since_ns: int) -> Location | None:
        """The line with which other processes wrote this tensor since then, if there is just one."""
        notes = self._folder.glob(f"{shared_address(tensor)}-*.json") if self._folder else ()
        theirs = [n for n in notes if n.name.split("-")[1] != str(os.getpid()) and n.stat().st_mtime_ns >= since_ns]
        locations = [decode(Location, json.loads(note.read_bytes()), note.name) for note in theirs]
        return locations[0] if len({location.place for location in locations}) == 1 else None
