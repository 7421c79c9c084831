"""The findings to show now: predicted and observed ones, placed in today's texts, filtered and merged."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from inplace_lens.analysis import merge_findings
from inplace_lens.findings import Finding, Location
from inplace_lens.lsp.tracking.tracked import Tracked
from inplace_lens.project import Configuration, visible_findings
from inplace_lens.sources import Loader


@dataclass(frozen=True)
class Shown:
    finding: Finding
    # `finding.primary`, which every shown finding has.
    place: Location
    # Both are set where a run confirmed a prediction.
    observed: Tracked | None = None
    predicted: Tracked | None = None

    @property
    def id(self) -> str:
        """Names the finding to the client. It survives a new analysis, but not an edit that moves the finding."""
        return hashlib.sha256(ascii((self.finding.identity, self.place.column)).encode()).hexdigest()[:16]


def shown_findings(
    observed: Iterable[Tracked],
    predicted: Iterable[Tracked],
    load: Loader,
    configuration_for: Callable[[str], Configuration],
) -> list[Shown]:
    """Those of the latest run first."""

    def current(group: Iterable[Tracked]) -> dict[Finding, Tracked]:
        placed: dict[Finding, Tracked] = {}
        for tracked in group:
            if finding := tracked.current(load):
                placed.setdefault(finding, tracked)
        visible = set(visible_findings(list(placed), load, configuration_for))
        return {finding: tracked for finding, tracked in placed.items() if finding in visible}

    from_runs: dict[object, Shown] = {}
    for finding, tracked in current(observed).items():
        if finding.primary is not None:
            from_runs.setdefault(finding.identity, Shown(finding, finding.primary, observed=tracked))
    from_source = []
    predictions = current(predicted)
    for finding in merge_findings(predictions):
        tracked = predictions.get(finding) or next(t for f, t in predictions.items() if f.identity == finding.identity)
        twin = next((key for key, shown in from_runs.items() if _same_write(shown.finding, finding)), None)
        if twin is not None:
            from_runs[twin] = replace(from_runs[twin], predicted=tracked)
        elif finding.primary is not None:
            from_source.append(Shown(finding, finding.primary, predicted=tracked))
    return [*from_runs.values(), *from_source]


def _same_write(observed: Finding, predicted: Finding) -> bool:
    """The two may disagree on the kind, as a run knows which tensors are parameters."""
    seen, foreseen = observed.cause, predicted.cause
    if seen is None or foreseen is None or seen.place[:2] != foreseen.place[:2]:
        return False
    if seen.line == foreseen.line and observed.kind is predicted.kind:
        return True
    return _start(seen) < _end(foreseen) and _start(foreseen) < _end(seen)


def _start(location: Location) -> tuple[int, float]:
    return location.line, location.column


def _end(location: Location) -> tuple[int, float]:
    return location.end_line or location.line, location.end_column or float("inf")
