"""The parts of the page that open a line of source."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from urllib.parse import quote

from inplace_lens.findings import Frame, Location
from inplace_lens.report.excerpt import marked_lines
from inplace_lens.report.html.markup import Child, Markup, tag
from inplace_lens.report.places import library_path, place_text, short_path

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
# How much of a very long line is kept on each side of the marked range.
_MOST_CONTEXT = 120


@dataclass(frozen=True)
class Items:
    # In the editor's panel an item sends a message; in a file of its own it is a link.
    embedded: bool
    # Paths are shown from here.
    folder: str

    def item(self, point: Location | Frame | None, classes: str, *children: Child, role: str | None = None) -> Markup:
        if point is None or not _ABSOLUTE.match(point.path):
            return tag("span", f"{classes} inert", *children, data_role=role)
        classes = f"{classes} opens"
        if self.embedded:
            target = {"path": point.path, "line": point.line, "column": point.column, "cell": point.cell}
            message = json.dumps({"type": "open", **target})
            return tag("button", classes, *children, type="button", data_message=message, data_role=role)
        return tag("a", classes, *children, href=_editor_link(point), data_role=role)

    def place(self, point: Location | Frame) -> Markup:
        path = library_path(point.path) if isinstance(point, Frame) and point.library else point.path
        return tag("span", "place", place_text(point, short_path(path, self.folder), column=False), title=point.path)


def excerpt(location: Location) -> Markup | None:
    lines = marked_lines(location)
    if not lines:
        return None
    indent = min(len(line.text) - len(line.text.lstrip()) for line in lines)
    rows = []
    for index, line in enumerate(lines):
        if index and line.number > lines[index - 1].number + 1:
            rows.append(tag("span", "row", tag("span", "number", "⋮")))
        before, marked, after = line.text[indent : line.start], line.text[line.start : line.end], line.text[line.end :]
        before = f"…{before[-_MOST_CONTEXT:]}" if len(before) > _MOST_CONTEXT else before
        code = tag("span", "code", before, tag("mark", "", _clipped(marked)), _clipped(after))
        rows.append(tag("span", "row", tag("span", "number", str(line.number)), code))
    return tag("span", "excerpt", *rows)


def _clipped(text: str) -> str:
    return f"{text[:_MOST_CONTEXT]}…" if len(text) > _MOST_CONTEXT else text


def _editor_link(point: Location | Frame) -> str:
    path = quote(point.path.replace("\\", "/").removeprefix("/"), safe="/:", errors="backslashreplace")
    # The line of a cell is not a line of the .ipynb file.
    return f"vscode://file/{path}" + (f":{point.line}:{point.column}" if point.cell is None else "")
