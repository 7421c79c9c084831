"""A finding laid out as rustc would, in styled pieces that `plain` joins and `terminal` colours.

Standard library only. All text passes through `printable` here, so no source text can drive the terminal.
"""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from inplace_lens.findings import Finding, Location
from inplace_lens.report.characters import printable, width_of
from inplace_lens.report.context import callers, frame_location, frame_text, library_frame, notes_of
from inplace_lens.report.excerpt import MarkedLine, marked_lines
from inplace_lens.report.places import place_text
from inplace_lens.report.roles import Point, labelled_points

LONGEST_SOURCE_LINE = 160
MOST_CALLERS = 3
_ELLIPSIS = "..."
_NARROWEST_TEXT = 30


class Piece(NamedTuple):
    text: str
    # "primary", "secondary", "gutter", "strong", "fix", or "" for plain text.
    style: str = ""


Row = list[Piece]


def lay_out(
    finding: Finding, fixes: Sequence[str] = (), width: int | None = None, encoding: str = "utf-8"
) -> list[Row]:
    """Prose wraps at `width`; without one, each sentence stays on one line for grep and log viewers."""
    points = [*labelled_points(finding), *_library_points(finding.cause)]
    numbers = [point.location.end_line or point.location.line for point in points]
    page = _Page(max(2, len(str(max(numbers, default=0)))), width, encoding)
    page.paragraph(
        [Piece(f"{finding.severity.value}[{finding.kind.value}]", "primary"), Piece(": ")], finding.message, "strong", 2
    )
    for index, group in enumerate(_by_file(points, finding.primary)):
        page.excerpt(group, first=index == 0, lead=finding.primary if index == 0 else None)
    notes = [*notes_of(finding), *(_calls(finding.cause) if finding.cause else ())]
    footer = [*(("note", note) for note in notes), *(("fix", fix) for fix in fixes)]
    if footer and points:
        page.rows.append(page.gutter())
    for name, text in footer:
        head = Piece(f"{name}:".ljust(6), "fix" if name == "fix" else "strong")
        page.paragraph([Piece(" " * page.digits + " = ", "gutter"), head], text, "", page.digits + 9)
    return page.rows


def _by_file(points: Sequence[Point], primary: Location | None) -> list[list[Point]]:
    """The file or cell of the cause first, then the others as the story reaches them."""
    groups: dict[tuple[str, int | None], list[Point]] = {primary.place[:2]: []} if primary else {}
    for point in points:
        groups.setdefault(point.location.place[:2], []).append(point)
    return [group for group in groups.values() if group]


def _library_points(cause: Location | None) -> Iterator[Point]:
    if cause and (inner := library_frame(cause)):
        label = f"in `{inner.function}`, reached from {place_text(cause, column=False)}" if inner.function else ""
        yield Point("library", "inside an installed library", replace(frame_location(inner), label=label))


def _calls(cause: Location) -> Iterator[str]:
    if outer := callers(cause):
        more = ", ..." if len(outer) > MOST_CALLERS else ""
        yield f"line {cause.line} was called from {', from '.join(map(frame_text, outer[:MOST_CALLERS]))}{more}"


@dataclass
class _Page:
    digits: int
    width: int | None
    encoding: str
    rows: list[Row] = field(default_factory=list)

    def gutter(self, number: int | None = None) -> Row:
        return [Piece(f"{'' if number is None else number:>{self.digits}} |", "gutter")]

    def paragraph(self, head: Row, text: str, style: str, indent: int, margin: Row | None = None) -> None:
        """`text` after `head`, going on at `indent` cells after `margin` where it is too long."""
        margin = margin or []
        first, *rest = self._wrap(printable(text, self.encoding), _width(head), _width(margin) + indent)
        self.rows.append([*head, Piece(first, style)])
        self.rows.extend([*margin, Piece(" " * indent), Piece(line, style)] for line in rest)

    def excerpt(self, points: Sequence[Point], first: bool, lead: Location | None) -> None:
        if not first:
            self.rows.append(self.gutter())
        place = printable(place_text(lead or points[0].location), self.encoding)
        self.rows.append([Piece(" " * self.digits + ("--> " if first else "::: "), "gutter"), Piece(place)])
        self.rows.append(self.gutter())
        # The label goes under the last line of a range.
        marks: dict[int, list[tuple[Point, MarkedLine | None, bool]]] = {}
        for point in points:
            lines = marked_lines(point.location)
            for line in lines:
                marks.setdefault(line.number, []).append((point, line, line is lines[-1]))
            if not lines:
                marks.setdefault(point.location.line, []).append((point, None, True))
        for number in sorted(marks):
            if number > min(marks) and number - 1 not in marks:
                self.rows.append([Piece(_ELLIPSIS, "gutter")])
            self._source_line(number, marks[number])

    def _source_line(self, number: int, marks: Sequence[tuple[Point, MarkedLine | None, bool]]) -> None:
        """One line of source, then one row for each point on it, since their ranges often overlap."""
        known = [line for _, line, _ in sorted(marks, key=lambda mark: not mark[0].primary) if line]
        text = known[0].text if known else ""
        left, right = self._window(known[0]) if known else (0, 0)
        before = _ELLIPSIS if left else ""
        if known:
            shown = before + printable(text[left:right], self.encoding) + (_ELLIPSIS if right < len(text) else "")
            self.rows.append([*self.gutter(number), Piece(f" {shown}")])
        for point, line, labelled in marks:
            style = "primary" if point.primary else "secondary"
            if line is None:
                self.paragraph(
                    [*self.gutter(None if known else number), Piece(" ")], point.text, style, 3, self.gutter()
                )
                continue
            start, end = (min(max(index, left), right) for index in (line.start, line.end))
            offset = 1 + len(before) + self._cells(text[left:start])
            underline = ("^" if point.primary else "-") * max(1, self._cells(text[start:end]))
            head = [*self.gutter(), Piece(" " * offset), Piece(underline, style)]
            if not labelled:
                self.rows.append(head)
            elif self.width is None or _width(head) + 1 + self._cells(point.text) <= self.width:
                self.rows.append([*head, Piece(" " + printable(point.text, self.encoding), style)])
            else:
                offset = max(1, min(offset, self.width - self.digits - 2 - 2 * _NARROWEST_TEXT))
                self.rows.append(head)
                self.paragraph([*self.gutter(), Piece(" " * offset)], point.text, style, offset, self.gutter())

    def _window(self, line: MarkedLine) -> tuple[int, int]:
        """The part of a very long line to show: as much as fits, with the marked range in it."""
        room = LONGEST_SOURCE_LINE if self.width is None else max(_NARROWEST_TEXT, self.width - self.digits - 3)
        if len(line.text) <= room:
            return 0, len(line.text)
        room -= 2 * len(_ELLIPSIS)
        left = max(0, min(line.start - len(_ELLIPSIS), line.end - room))
        return left, min(len(line.text), left + room)

    def _cells(self, text: str) -> int:
        return width_of(printable(text, self.encoding))

    def _wrap(self, text: str, first_indent: int, indent: int) -> list[str]:
        if self.width is None:
            return [text]
        lines = textwrap.wrap(
            text,
            max(self.width, first_indent + 1, indent + _NARROWEST_TEXT),
            initial_indent=" " * first_indent,
            subsequent_indent=" " * indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return [line.lstrip() for line in lines] or [""]


def _width(row: Row) -> int:
    return sum(width_of(piece.text) for piece in row)
