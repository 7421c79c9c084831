"""A report as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import quote

from inplace_lens import __version__
from inplace_lens.findings import Finding, Kind, Location, Report, Severity
from inplace_lens.report.context import notes_of
from inplace_lens.report.kinds import kind_headline, kind_page, kind_summary
from inplace_lens.report.places import short_path
from inplace_lens.report.roles import labelled_points

_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.HINT: "note"}
_ROOT = "SRCROOT"

Json = dict[str, Any]


def sarif_log(report: Report, root: str) -> Json:
    """Paths below `root` are relative to it, so that they match a checkout anywhere."""
    invocation = {
        "executionSuccessful": not report.notices,
        "toolExecutionNotifications": [{"level": "error", "message": _message(notice)} for notice in report.notices],
    }
    run = {
        "tool": {"driver": {"name": "inplace-lens", "version": __version__, "rules": [_rule(kind) for kind in Kind]}},
        "originalUriBaseIds": {_ROOT: {"uri": Path(root).as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "invocations": [invocation],
        "results": [_result(finding, root) for finding in report.findings],
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(kind: Kind) -> Json:
    summary = kind_summary(kind)
    return {
        "id": kind.value,
        "shortDescription": {"text": kind_headline(kind)},
        "fullDescription": {"text": summary},
        "help": {"text": summary, "markdown": kind_page(kind)},
    }


def _result(finding: Finding, root: str) -> Json:
    points = labelled_points(finding)
    steps = [_location(point.location, root, point.text) for point in points]
    result = {
        "ruleId": finding.kind.value,
        "ruleIndex": list(Kind).index(finding.kind),
        "level": _LEVELS[finding.severity],
        "message": _message("\n".join([finding.message, *(f"note: {note}" for note in notes_of(finding))])),
        "locations": [_location(finding.primary, root, "")] if finding.primary else [],
        "relatedLocations": [{"id": index, **step} for index, step in enumerate(steps) if not points[index].primary],
    }
    if len(steps) > 1:
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": step} for step in steps]}]}]
    return result


def _location(location: Location, root: str, text: str) -> Json:
    relative = short_path(location.path, root)
    if relative == location.path:
        artifact = {"uri": Path(location.path).absolute().as_uri()}
    else:
        artifact = {"uri": quote(Path(relative).as_posix(), errors="surrogateescape"), "uriBaseId": _ROOT}
    region = {"startLine": location.line}
    if location.cell is not None:  # The line of a cell is not a line of the .ipynb file.
        region, text = {"startLine": 1}, f"cell {location.cell}, line {location.line}: {text}".removesuffix(": ")
    elif location.end_line is not None and location.end_column is not None:
        region |= {"startColumn": location.column, "endLine": location.end_line, "endColumn": location.end_column}
    physical = {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    return {**physical, "message": _message(text)} if text else physical


def _message(text: str) -> Json:
    # `[a](b)` would be read as a link.
    return {"text": text.replace("](", "\\](")}
