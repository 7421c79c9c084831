"""Findings on a stream: in colour on a terminal, plain when piped or under NO_COLOR."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from typing import TextIO

from inplace_lens.findings import Finding, Severity
from inplace_lens.report.layout import lay_out
from inplace_lens.report.plain import render_finding

_SEVERITY_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.HINT: "bold cyan"}
_STYLES = {"": "", "secondary": "bright_blue", "gutter": "bright_blue", "strong": "bold", "fix": "bold green"}


def print_finding(finding: Finding, stream: TextIO, fixes: Sequence[str] = ()) -> None:
    """Print the report and an empty line after it."""
    encoding = encoding_of(stream)
    if not wants_colour(stream):
        stream.write(render_finding(finding, fixes, encoding) + "\n\n")
        stream.flush()
        return
    # rich takes longer to import than a small check takes to run, so pipes do not pay for it.
    from rich.console import Console
    from rich.text import Text

    styles = {**_STYLES, "primary": _SEVERITY_STYLES[finding.severity]}
    console = Console(file=stream, force_terminal=True, force_jupyter=False, highlight=False)
    for row in lay_out(finding, fixes, _columns(stream), encoding):
        console.print(Text.assemble(*((piece.text, styles[piece.style]) for piece in row)), soft_wrap=True)
    console.print()


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def encoding_of(stream: TextIO) -> str:
    return getattr(stream, "encoding", None) or "utf-8"


def _columns(stream: TextIO) -> int:
    try:
        columns = os.get_terminal_size(stream.fileno()).columns
    except (OSError, ValueError):
        columns = 0
    return columns or shutil.get_terminal_size((120, 24)).columns
