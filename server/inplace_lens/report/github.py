"""Findings as GitHub Actions workflow commands, which annotate a pull request."""

from __future__ import annotations

from inplace_lens.findings import Finding, Severity
from inplace_lens.report.characters import printable
from inplace_lens.report.context import notes_of
from inplace_lens.report.places import place_text, short_path
from inplace_lens.report.roles import labelled_points

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "notice"}


def render_annotation(finding: Finding, root: str, encoding: str = "utf-8") -> str:
    """`root` is the checkout: GitHub wants paths from there."""
    properties: dict[str, object] = {"title": f"inplace-lens ({finding.kind.value})"}
    if place := finding.primary:
        properties["file"] = short_path(place.path, root).replace("\\", "/")
        if place.cell is None:  # The line of a cell is not a line of the .ipynb file.
            properties |= {"line": place.line, "endLine": place.end_line or place.line}
            if place.end_column is not None and place.end_line == place.line:  # GitHub refuses columns otherwise.
                properties |= {"col": place.column, "endColumn": place.end_column}
    lines = [finding.message]
    for point in labelled_points(finding):
        lines.append(f"{place_text(point.location, short_path(point.location.path, root))}: {point.text}")
    lines.extend(f"note: {note}" for note in notes_of(finding))
    fields = ",".join(f"{key}={_property(str(value), encoding)}" for key, value in properties.items())
    return f"::{_COMMANDS[finding.severity]} {fields}::{'%0A'.join(_data(line, encoding) for line in lines)}"


def _data(text: str, encoding: str) -> str:
    return printable(text, encoding).replace("%", "%25")


def _property(text: str, encoding: str) -> str:
    return _data(text, encoding).replace(":", "%3A").replace(",", "%2C")
