"""The folder of a launch. Its child sessions are adapters of their own, and go back by leaving a file here."""

from __future__ import annotations

import json
from pathlib import Path

from inplace_lens.findings.codec import decode, encode
from inplace_lens.findings.files import write_atomically
from inplace_lens.tracer.debugger.messages import Destination


class RunFolder:
    def __init__(self, path: str) -> None:
        self._wanted = Path(path, "wanted-destination.json")
        self._sought = Path(path, "sought-destination.json")

    def ask_for_rerun(self, destination: Destination) -> None:
        write_atomically(self._wanted, json.dumps(encode(destination)).encode())

    def rerun_is_wanted(self) -> bool:
        return self._wanted.exists()

    def begin_rerun(self) -> Destination:
        return _read(self._wanted.replace(self._sought))

    def destination(self) -> Destination | None:
        """The write that the present rerun has yet to reach."""
        try:
            return _read(self._sought)
        except FileNotFoundError:
            return None

    def end_rerun(self) -> None:
        self._sought.unlink(missing_ok=True)


def _read(path: Path) -> Destination:
    return decode(Destination, json.loads(path.read_bytes()), "destination")
