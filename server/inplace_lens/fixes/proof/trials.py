"""Runs the user's program with edited texts, traced or as the reference."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from inplace_lens.findings import Launch
from inplace_lens.findings.codec import encode
from inplace_lens.fixes.applying import apply_edits
from inplace_lens.fixes.model import Fix
from inplace_lens.fixes.proof.processes import ForkingStarter, Start, Starter
from inplace_lens.fixes.proof.recording import Run, read_numbers
from inplace_lens.launching import TRACER_DIRECTORY, collect_reports, traced_environment
from inplace_lens.sources import Loader, Source
from inplace_lens.tracer.options import VARIABLE, Options
from inplace_lens.tracer.proof.settings import FOLDER_VARIABLE, OVERLAY_FILE, PLUGIN, SERVED_FILE, Settings

DEFAULT_TIME_LIMIT = 600.0
_PASSES_BEFORE_FAILURE = 20
_MOST_OUTPUT = 1 << 20
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: )?([\w.]*(?:Error|Exception|Interrupt)\b.*)$", re.MULTILINE)


class Interrupted(Exception):
    """The time limit was reached, or the user cancelled. The message says which."""


@dataclass(frozen=True)
class Program:
    """The user's program with some of its files replaced."""

    original: Loader
    edited: Mapping[str, Source] = field(default_factory=dict)

    def load(self, path: str) -> Source:
        return self.edited.get(path) or self.original(path)

    def with_fix(self, fix: Fix) -> Program:
        return replace(self, edited={**self.edited, **apply_edits(fix, self.load)})


class Trials:
    """Any run raises `Interrupted` once time is up or `cancelled` says so."""

    def __init__(self, starter: Starter, launch: Launch, cancelled: Callable[[], bool], time_limit: float) -> None:
        self._starter = starter
        self._launch = launch
        self._environment = _environment(launch)
        self._cancelled = cancelled
        self._time_limit = time_limit
        self._deadline = time.monotonic() + time_limit
        # All runs record from shortly before the earliest failure, so that any two can be compared.
        self._record_from: int | None = None

    def traced(self, program: Program, failure: int | None = None) -> Run:
        """Without a `failure` it records no numbers, and goes on until the tracer finds something."""
        return self._run(program, Settings("", failure=failure))

    def reference(self, program: Program, failure: int, retain: bool = False) -> Run:
        return self._run(program, Settings("", reference=True, retain=retain, failure=failure))

    def _run(self, program: Program, settings: Settings) -> Run:
        self._check()
        if self._record_from is None and settings.failure is not None:
            self._record_from = max(0, settings.failure - _PASSES_BEFORE_FAILURE)
        with tempfile.TemporaryDirectory(prefix="inplace-lens-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            _write_overlay(folder, program)
            plugin = json.dumps(encode(replace(settings, folder=scratch, record_from=self._record_from)))
            options = Options(folder=scratch, thorough=True, trace=not settings.reference, plugins={PLUGIN: plugin})
            additions = {FOLDER_VARIABLE: scratch, **options.to_environment()}
            status = self._starter.run(
                Start(self._launch, self._environment, additions, folder / "stdout", folder / "stderr", self._check)
            )
            numbers = read_numbers(folder)
            served = _text(folder / SERVED_FILE).splitlines()
            return Run(
                collect_reports(folder).findings,
                numbers,
                _text(folder / "stdout", from_start=numbers.stopped),
                _error(status, _text(folder / "stderr")) if status and not numbers.stopped else None,
                tuple(path for path in program.edited if os.path.realpath(path) not in served),
            )

    def _check(self) -> None:
        if self._cancelled():
            raise Interrupted("the proof was cancelled")
        if time.monotonic() > self._deadline:
            raise Interrupted(f"the time limit of {self._time_limit:g} s was reached")


@contextlib.contextmanager
def open_trials(launch: Launch, cancelled: Callable[[], bool], time_limit: float) -> Iterator[Trials]:
    with contextlib.closing(ForkingStarter()) as starter:
        yield Trials(starter, launch, cancelled, time_limit)


def _environment(launch: Launch) -> dict[str, str]:
    environment = {"PYTHONHASHSEED": "0", "MPLBACKEND": "agg", **os.environ, **launch.env, "NO_COLOR": "1"}
    search_path = traced_environment(Options(), environment)["PYTHONPATH"]
    environment["PYTHONPATH"] = os.pathsep.join([str(TRACER_DIRECTORY / "proof" / "boot"), search_path])
    return {name: value for name, value in environment.items() if name not in (VARIABLE, FOLDER_VARIABLE)}


def _write_overlay(folder: Path, program: Program) -> None:
    stand_ins = {}
    for number, (path, source) in enumerate(program.edited.items()):
        stand_in = folder / f"edited-{number}.py"
        stand_in.write_bytes(source.text.encode(source.encoding))
        stand_ins[os.path.realpath(path)] = str(stand_in)
    (folder / OVERLAY_FILE).write_text(json.dumps(stand_ins), encoding="utf-8")


def _text(path: Path, from_start: bool = False) -> str:
    """The end of a file, which may be missing or very long. Runs that were stopped have only their start in common."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(0 if from_start else max(0, path.stat().st_size - _MOST_OUTPUT))
        return file.read(_MOST_OUTPUT).decode(errors="replace")


def _error(status: int, stderr: str) -> str:
    exceptions = _EXCEPTION.findall(stderr.rpartition("Traceback (most recent call last)")[2])
    last_words = stderr.strip().splitlines()[-1:]
    return str(next(iter(exceptions + last_words), f"exit code {status}")).strip()
