"""The lines of a location, each cut around the part that is meant. Standard library only."""

from __future__ import annotations

import re
from dataclasses import dataclass

from inplace_lens.findings import Location

# A longer range shows its first lines and its last.
MOST_LINES = 4
_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class MarkedLine:
    number: int
    text: str
    # Indices into `text`, the end exclusive.
    start: int
    end: int


def marked_lines(location: Location) -> list[MarkedLine]:
    """Empty if the location carries no source. Without columns, the whole statement on its line is marked."""
    if not location.source or location.source.isspace():
        return []
    texts = _LINE_END.split(location.source)[: max(1, (location.end_line or 0) - location.line + 1)]
    lines = []
    for index, text in enumerate(texts):
        code_start, code_end = len(text) - len(text.lstrip()), len(text.rstrip())
        start = max(code_start, location.column - 1) if index == 0 else code_start
        end = code_end
        if location.line + index == (location.end_line or location.line) and location.end_column is not None:
            end = min(end, location.end_column - 1)
        if start >= end:  # The columns do not fit this text; the line is still right.
            start, end = code_start, code_end
        if start < end:
            lines.append(MarkedLine(location.line + index, text.rstrip(), start, end))
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 2], lines[-1]]
