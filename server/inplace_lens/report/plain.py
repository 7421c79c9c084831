"""Findings as plain text. The tracer imports this, so it needs only the standard library."""

from __future__ import annotations

from collections.abc import Sequence

from inplace_lens.findings import Finding
from inplace_lens.report.characters import printable
from inplace_lens.report.context import capitalised, frame_text, library_frame, notes_of
from inplace_lens.report.layout import lay_out
from inplace_lens.report.places import place_text
from inplace_lens.report.roles import labelled_points


def render_finding(finding: Finding, fixes: Sequence[str] = (), encoding: str = "utf-8") -> str:
    """The report in rustc's style, with no final line end. What `encoding` cannot hold is escaped."""
    rows = lay_out(finding, fixes, encoding=encoding)
    return "\n".join("".join(piece.text for piece in row).rstrip() for row in rows)


def render_story(finding: Finding) -> str:
    """Short prose for a debugger's exception widget, where absolute paths become links."""
    lines = [_sentence(finding.message)]
    if points := labelled_points(finding):
        lines.append("")
    for number, point in enumerate(points, 1):
        lines.append(f"{number}. {capitalised(point.text)}")
        lines.append(f"    at {place_text(point.location, point.location.path)}")
        if point.primary and (inner := library_frame(point.location)):
            lines.append(f"    inside an installed library, at {frame_text(inner, inner.path)}")
    if notes := notes_of(finding):
        lines.extend(["", *(f"Note: {note}" for note in notes)])
    return "\n".join(map(printable, lines))


def render_line(finding: Finding, encoding: str = "utf-8") -> str:
    """One line that starts with the place, as compilers write it."""
    place = f"{place_text(finding.primary)}: " if finding.primary else ""
    return printable(f"{place}{finding.severity.value}[{finding.kind.value}] {finding.message}", encoding)


def _sentence(text: str) -> str:
    return capitalised(text) + ("" if text.endswith((".", "?", "!")) else ".")
