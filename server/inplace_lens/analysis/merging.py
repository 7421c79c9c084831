"""One finding per write, however many entry points lead to it."""

from __future__ import annotations

from collections.abc import Iterable

from inplace_lens.findings import Finding, Severity

_STRENGTH = {Severity.HINT: 0, Severity.WARNING: 1, Severity.ERROR: 2}


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Keep, for each bug, the strongest severity and then the richest story. The result is in source order."""
    best: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        rival = best.get(finding.identity)
        if rival is None or _rank(finding) > _rank(rival):
            best[finding.identity] = finding
    return sorted(best.values(), key=_position)


def _rank(finding: Finding) -> tuple[int, int]:
    return _STRENGTH[finding.severity], sum(1 for _ in finding.locations())


def _position(finding: Finding) -> tuple[str, int, int, int, str]:
    place = finding.primary
    if place is None:
        return "", 0, 0, 0, finding.kind.value
    return place.path, place.cell or 0, place.line, place.column, finding.kind.value
