"""Tracing a process whose options came through the environment."""

from __future__ import annotations

import importlib
import os
import socket
import sys
import time

from inplace_lens.findings import Report, UserError
from inplace_lens.tracer.options import REPORT_PATTERN, Options
from inplace_lens.tracer.versions import OLDEST_PYTHON, unsupported_torch


class ReportFile:
    """This process's file in the run's folder. Its name is unique across the nodes that may share the folder."""

    def __init__(self, folder: str) -> None:
        self._folder, self._started = folder, time.time_ns()

    def save(self, report: Report) -> None:
        name = REPORT_PATTERN.replace("*", f"{socket.gethostname()}-{os.getpid()}-{self._started}")
        report.save(os.path.join(self._folder, name))


def start_from_environment() -> None:
    options = Options.from_environment()
    if options is None:
        return
    file = ReportFile(options.folder) if options.folder else None
    problem = unsupported_torch(sys.modules["torch"].__version__)
    if sys.version_info[:2] < OLDEST_PYTHON:
        problem = f"Python {sys.version.split()[0]} is too old to be traced."
    if problem is not None:
        if file is None:
            raise UserError(problem)
        file.save(Report(notices=(f"{problem} The program ran untraced.",)))
        return
    session = None
    if options.trace:
        from inplace_lens.tracer import lifecycle
        from inplace_lens.tracer.block import Trace
        from inplace_lens.tracer.session import Session

        session = Session(options.thorough, file.save if file else None)
        session.traces_process = True
        if file is None:
            session.observe(Trace(session, quiet=False))
        lifecycle.start(session)
    for name, settings in options.plugins.items():
        importlib.import_module(name).attach(session, settings)
