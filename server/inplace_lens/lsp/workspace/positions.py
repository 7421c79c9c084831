"""Positions as the protocol counts them: lines from 0, and characters in UTF-16 code units."""

from __future__ import annotations

import re

from lsprotocol import types

from inplace_lens.findings import Location
from inplace_lens.sources import Source

# pygls splits at form feeds and Unicode separators too, which puts its copy of a document out of step.
_LINE_END = re.compile(r"\r\n|\r|\n")


def apply_change(text: str, change: types.TextDocumentContentChangeEvent) -> str:
    if not isinstance(change, types.TextDocumentContentChangePartial):
        return change.text
    start, end = sorted(_offset(text, position) for position in (change.range.start, change.range.end))
    return text[:start] + change.text + text[end:]


def _offset(text: str, position: types.Position) -> int:
    start, end = 0, len(text)
    line_ends = _LINE_END.finditer(text)
    for _ in range(position.line):
        if (line_end := next(line_ends, None)) is None:
            return len(text)
        start = line_end.end()
    if line_end := next(line_ends, None):
        end = line_end.start()
    units = text[start:end].encode("utf-16-le", "surrogatepass")[: 2 * position.character]
    return start + len(units.decode("utf-16-le", "surrogatepass"))


def line_text(source: Source, cell: int | None, line: int) -> str:
    """A line without its end; empty where there is no such line."""
    index = source.line_of(Location(source.path, line, cell=cell)) - 1
    return source.lines[index].rstrip("\r\n") if 0 <= index < len(source.lines) else ""


def position_of(source: Source, cell: int | None, line: int, column: int) -> types.Position:
    before = line_text(source, cell, line)[: max(column - 1, 0)]
    return types.Position(max(line - 1, 0), len(before.encode("utf-16-le", "surrogatepass")) // 2)


def line_end_of(source: Source, cell: int | None, line: int) -> types.Position:
    return position_of(source, cell, line, len(line_text(source, cell, line)) + 1)


def range_of(source: Source, location: Location) -> types.Range:
    """Where only the line is known, the range is that line's code."""
    cell, line = location.cell, location.line
    if location.end_line is not None and location.end_column is not None:
        end = position_of(source, cell, location.end_line, location.end_column)
        return types.Range(position_of(source, cell, line, location.column), end)
    text = line_text(source, cell, line)
    column = max(location.column, len(text) - len(text.lstrip()) + 1)
    return types.Range(position_of(source, cell, line, column), position_of(source, cell, line, len(text.rstrip()) + 1))


def overlaps(first: types.Range, second: types.Range) -> bool:
    return bool(first.start <= second.end and second.start <= first.end)
