"""The path in the autograd graph from the loss to the node that failed."""

from __future__ import annotations

import itertools

from inplace_lens.findings import Finding, GraphStep, Kind
from inplace_lens.report.html.items import Items
from inplace_lens.report.html.markup import Markup, tag

# A recurrent model has thousands of nodes between the two ends; they are folded away.
_FIRST_SHOWN, _LAST_SHOWN = 3, 4
_LAST_NODE = {Kind.UNTRACKED_WRITE: "reads the changed value", Kind.GRAPH_CUT: "the graph ends here"}


def graph_path(finding: Finding, items: Items) -> Markup | None:
    if not finding.graph_path:
        return None
    *steps, last = finding.graph_path
    runs = [list(run) for _, run in itertools.groupby(steps, _sameness)]
    nodes = [_node(run[0], items, f"× {len(run)}" if len(run) > 1 else None) for run in runs]  # noqa: RUF001
    nodes.append(_node(last, items, _LAST_NODE.get(finding.kind, "fails here"), failing=True))
    if len(nodes) > _FIRST_SHOWN + _LAST_SHOWN + 1:
        middle = nodes[_FIRST_SHOWN:-_LAST_SHOWN]
        count = sum(len(run) for run in runs[_FIRST_SHOWN : _FIRST_SHOWN + len(middle)])
        fold = tag("details", "", tag("summary", "", f"{count} more nodes"), tag("ol", "", *middle))
        nodes[_FIRST_SHOWN:-_LAST_SHOWN] = [tag("li", "fold", fold)]
    start = tag("li", "start", tag("span", "", "loss"))
    return tag("section", "graph", tag("h2", "", "How backward gets there"), tag("ol", "", start, *nodes))


def _sameness(step: GraphStep) -> object:
    return step.name, step.location.place if step.location else None


def _node(step: GraphStep, items: Items, remark: str | None, failing: bool = False) -> Markup:
    location = step.location
    source = (location.source or "").strip().partition("\n")[0] if location else ""
    item = items.item(
        location,
        "story-item node failing" if failing else "story-item node",
        tag("span", "head", tag("span", "name", step.name), tag("span", "remark", remark) if remark else None),
        tag("span", "line", source) if source else None,
        items.place(location) if location else None,
        role="node",
    )
    return tag("li", "", item)
