"""`freed-graph`: backward reached a node whose saved tensors an earlier backward had released."""

from __future__ import annotations

from dataclasses import replace

from inplace_lens.findings import Finding, Kind, Location, Severity
from inplace_lens.tracer.explain.carried import carrying_line
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.naming import called_name, node_name
from inplace_lens.tracer.explain.slots import FREED, saved_in
from inplace_lens.tracer.internals import Node, leaf_of
from inplace_lens.tracer.recording.passes import BackwardPass, Passes
from inplace_lens.tracer.recording.stacks import sites_of
from inplace_lens.tracer.recording.stamps import RAN_IN
from inplace_lens.tracer.recording.storages import record_of

_WHY = "a backward pass frees the tensors that its graph saved, so each forward pass serves one backward"
_CARRIED = "detach the carried value or compute it anew; `retain_graph=True` would send gradients into the old graph"
_TWO_LOSSES = "if two losses share this forward pass, add them and call `backward()` once; detach only what is constant"
_GRAD = (
    "`autograd.grad` frees the graph too: give it `create_graph=True` if a loss is built from its result, "
    "and otherwise a forward pass of its own"
)


def explain_freed(graph: Graph, backward: BackwardPass, passes: Passes) -> list[Finding]:
    finding = Finding(
        Kind.FREED_GRAPH,
        Severity.ERROR,
        "an earlier backward freed a graph that this one goes through again",
        cause=None,
        backward=locate(backward.stack),
        operation="backward",
        notes=(_WHY,),
    )
    node, suspects = _freed_earlier(graph, passes)
    if node is None:
        return [finding]
    stamp = graph.stamp(node)
    if stamp is not None:
        saver = called_name(stamp.stack) or f"`{node_name(node)}`"
        finding = replace(finding, saved=locate(stamp.stack, f"{saver} kept tensors for a single backward"))
    if suspects:
        origin, advice = _why_reused(graph, node, suspects[0], backward)
        finding = replace(finding, origin=origin, notes=(_WHY, *advice))
    finding = replace(finding, graph_path=graph.steps_to(node))
    if len(suspects) == 1:
        message = "this backward frees a graph that a later backward goes through again"
        cause = locate(suspects[0].stack, "this backward releases what the graph saved")
        return [replace(finding, message=message, cause=cause)]
    if finding.saved is not None and finding.backward is not None:
        finding = replace(finding, between=(replace(finding.saved, label=""), finding.backward))
    return [finding]


def _why_reused(
    graph: Graph, node: Node, earlier: BackwardPass, backward: BackwardPass
) -> tuple[Location | None, list[str]]:
    """The carrying line and the advice. Detaching suits a graph from an earlier step; within one it loses gradients."""
    origin = carrying_line(graph, node, earlier.time)
    carried = [_CARRIED] if origin is not None else []
    if _was_updated_since(graph, earlier.time):
        return origin, carried
    repeats = sites_of(earlier.stack) == sites_of(backward.stack)
    if not earlier.accumulates:
        return origin if repeats else None, [_GRAD]
    return origin, carried if repeats else [_TWO_LOSSES]


def _was_updated_since(graph: Graph, time: int) -> bool:
    records = (record_of(leaf) for node in graph.nodes if (leaf := leaf_of(node)) is not None)
    return any(record is not None and record.writes_after(time) for record in records)


def _freed_earlier(graph: Graph, passes: Passes) -> tuple[Node | None, list[BackwardPass]]:
    """A node that was not freed by the failing pass itself, and the passes that may have freed it."""
    freed = [node for node in graph.newest_first() if _is_freed(node, graph)]
    for node in freed:
        earlier = node.metadata.get(RAN_IN)
        if earlier is not None and not earlier.retains:
            return node, [earlier]
    if not freed:
        return None, []
    # The failing pass got no further than the node that raised, so the oldest was freed before.
    stamp = graph.stamp(freed[-1])
    suspects = passes.unmarked_after(stamp.epoch.time if stamp else -1)
    if len(suspects) == 1:
        older = (node for node in freed if (made := graph.stamp(node)) and made.epoch.time < suspects[0].time)
        return next(older, freed[-1]), suspects
    return freed[-1], suspects


def _is_freed(node: Node, graph: Graph) -> bool:
    hooked = graph.was_hooked(node)
    if hooked or type(node).__name__ == "CopySlices":
        # Neither shows its tensors, but a pass that does not retain releases them all the same.
        earlier = node.metadata.get(RAN_IN)
        if earlier is not None and not earlier.retains:
            return True
    return any(FREED in saved.refusal for saved in saved_in(node, hooked))
