"""The plugin for a launch in a terminal, which hides the debug console's report."""

from __future__ import annotations

import sys
from types import FrameType

from inplace_lens.findings import Finding
from inplace_lens.tracer.block import print_finding
from inplace_lens.tracer.observer import Observer
from inplace_lens.tracer.session import Session


def attach(session: Session | None, settings: str) -> None:
    if session is not None:
        session.observe(_Printer())


class _Printer(Observer):
    def found(self, findings: tuple[Finding, ...], frame: FrameType | None) -> None:
        for finding in findings:
            print(file=sys.stderr)
            print_finding(finding)
            print(file=sys.stderr, flush=True)
