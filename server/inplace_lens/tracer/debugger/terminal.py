"""The plugin for Ctrl+F5 in a terminal: nothing stops there, and the terminal hides the debug console's report."""

from __future__ import annotations

from inplace_lens.tracer.printing import Printer
from inplace_lens.tracer.session import Session


def attach(session: Session | None, settings: str) -> None:
    if session is not None:
        session.observe(Printer())
