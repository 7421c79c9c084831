"""The path in the autograd graph from the loss to the node that failed."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from inplace_lens.findings import Finding, GraphStep, Kind
from inplace_lens.report.html.items import Items
from inplace_lens.report.html.markup import Markup, tag

# A recurrent model has thousands of nodes between the two ends; they are folded away.
_FIRST_SHOWN, _LAST_SHOWN = 3, 3
_MOST_NAMES = 6
_VERDICTS = {Kind.UNTRACKED_WRITE: "goes wrong", Kind.GRAPH_CUT: "the graph ends here"}


def graph_path(finding: Finding, items: Items) -> Markup | None:
    """One box for the nodes of each line of source, and one for the failing node."""
    if not finding.graph_path:
        return None
    *steps, last = finding.graph_path
    runs = [list(run) for _, run in itertools.groupby(steps, _line_of)]
    boxes = [*(_box(run, items) for run in runs), _box([last], items, _VERDICTS.get(finding.kind, "fails here"))]
    if len(boxes) > _FIRST_SHOWN + _LAST_SHOWN + 1:
        middle = boxes[_FIRST_SHOWN:-_LAST_SHOWN]
        count = sum(len(run) for run in runs[_FIRST_SHOWN : _FIRST_SHOWN + len(middle)])
        fold = tag("details", "", tag("summary", "", f"{count} more nodes"), tag("ol", "", *middle))
        boxes[_FIRST_SHOWN:-_LAST_SHOWN] = [tag("li", "fold", fold)]
    start = tag("li", "start", tag("span", "", "loss"))
    return tag("section", "graph", tag("h2", "", "How backward gets there"), tag("ol", "", start, *boxes))


def _line_of(step: GraphStep) -> object:
    return step.location.place if step.location else step.name


def _box(steps: Sequence[GraphStep], items: Items, verdict: str | None = None) -> Markup:
    location, names = steps[0].location, [step.name for step in steps]
    if len(names) > _MOST_NAMES:
        names[2:-2] = [f"{len(names) - 4} more"]
    source = (location.source or "").strip().partition("\n")[0] if location else ""
    item = items.item(
        location,
        "story-item node failing" if verdict else "story-item node",
        tag(
            "span", "head", tag("span", "name", " → ".join(names)), tag("span", "verdict", verdict) if verdict else None
        ),
        tag("span", "line", source, title=source) if source else None,
        items.place(location) if location else None,
        role="node",
    )
    return tag("li", "", item)
