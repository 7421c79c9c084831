"""The line that carries an old graph into a new backward: a hidden state, an accumulator or a cache."""

from __future__ import annotations

import ast

from inplace_lens.findings import Location
from inplace_lens.tracer.explain.graph import Graph
from inplace_lens.tracer.explain.locations import locate
from inplace_lens.tracer.explain.syntax import (
    Spot,
    collected_into,
    spots_in,
    statements_in,
    targets_of,
    unpacked,
    variable_of,
    variables_read,
)
from inplace_lens.tracer.internals import Node
from inplace_lens.tracer.recording.passes import BackwardPass
from inplace_lens.tracer.recording.stacks import Stack
from inplace_lens.tracer.recording.stamps import RAN_IN, Stamp
from inplace_lens.tracer.recording.timeline import timeline


def retaining_pass(node: Node, current: BackwardPass, is_carried: bool) -> BackwardPass | None:
    """The earlier backward that ran this node and kept it."""
    earlier: BackwardPass | None = node.metadata.get(RAN_IN)
    if earlier is not None:
        return earlier if earlier.retains else None
    return current if current.retains and is_carried and not current.marks_nodes else None


def carrying_line(graph: Graph, node: Node, boundary_time: int) -> Location | None:
    """Nodes made before `boundary_time` are the old graph; `node` is one of them."""
    stamps = [stamp for member in graph.path_to(node) if (stamp := graph.stamp(member)) is not None]
    crossing = next((index for index, stamp in enumerate(stamps) if stamp.epoch.time < boundary_time), None)
    if crossing is None:
        return None
    if crossing == 0:
        return _accumulator_over_updates(graph, stamps[0])
    old, new = stamps[crossing], stamps[crossing - 1]
    if old.epoch.round == timeline.round:
        # No backward came between, so this is one forward pass with an update in the middle.
        return None
    return (
        _feeding_itself(new.stack, on_attribute=True)
        or _stored_for_later(old.stack, new.stack)
        or _feeding_itself(new.stack, also_in=[stamp.stack for stamp in stamps[crossing : crossing + 4]])
        or locate(old.stack, "this value is computed once, and brings its old graph into later passes")
    )


def _fed_variable(statement: ast.stmt) -> str | None:
    """`h` for `out, h = rnn(x, h)`, and `total` for `total += loss`."""
    value = getattr(statement, "value", None)
    for name in map(variable_of, targets_of(statement)):
        if name and value and (isinstance(statement, ast.AugAssign) or name in variables_read(value)):
            return name
    return None


def _carrier(spot: Spot, stack: Stack, name: str) -> Location:
    return spot.locate(spot.statement, stack, f"`{name}` carries the graph of an earlier iteration into this one")


def _feeding_itself(stack: Stack, on_attribute: bool = False, also_in: list[Stack] | None = None) -> Location | None:
    """The outermost statement that assigns to what it reads: the loop that spans both iterations is there."""
    shared = {spot.statement for other in also_in or () for spot in spots_in(other)}
    for spot in reversed(spots_in(stack)):
        name = _fed_variable(spot.statement)
        if name and ("." in name if on_attribute else spot.statement in shared):
            return _carrier(spot, stack, name)
    return None


def _accumulator_over_updates(graph: Graph, root: Stamp) -> Location | None:
    """The whole graph is older than the update. It was carried only if a loop added to the loss across passes."""
    for spot in spots_in(root.stack):
        name = _fed_variable(spot.statement)
        earlier = (
            stamp for node in graph.nodes if (stamp := graph.stamp(node)) and stamp.epoch.round < root.epoch.round
        )
        if name and any(other.statement is spot.statement for stamp in earlier for other in spots_in(stamp.stack)):
            return _carrier(spot, root.stack, name)
    return None


def _stored_for_later(made: Stack, used: Stack) -> Location | None:
    """Follow the old value, out through returns, to a statement that stores it in an attribute or a container."""
    read = {name for spot in spots_in(used) for name in variables_read(spot.statement)}
    for spot in spots_in(made):
        names: set[str] = set()
        returned = False
        for statement in statements_in(spot.scope):
            if statement.lineno < spot.statement.lineno:
                continue
            holders = _holders(statement, names, is_source=statement is spot.statement)
            for holder in holders:
                name = variable_of(holder) or ""
                if isinstance(holder, ast.Name) and not collected_into(statement):
                    names.add(name)
                elif "." in name or name in read or isinstance(holder, ast.Subscript):
                    label = f"`{name}` keeps the value, and with it the graph of an earlier iteration"
                    return spot.locate(statement, made, label)
            if isinstance(statement, ast.Return) and statement.value is not None:
                returned |= statement is spot.statement or _holds_any(unpacked(statement.value), names)
        if not returned:
            break
    return None


def _holders(statement: ast.stmt, names: set[str], is_source: bool) -> list[ast.expr]:
    """Where this statement puts the value that it computes (`is_source`) or finds in one of `names`."""
    if collected := collected_into(statement):
        return [collected[0]] if is_source or _holds_any(collected[1], names) else []
    value = getattr(statement, "value", None)
    if is_source or (isinstance(statement, ast.Assign) and value and _holds_any(unpacked(value), names)):
        return targets_of(statement)
    return []


def _holds_any(values: list[ast.expr], names: set[str]) -> bool:
    return any(isinstance(value, ast.Name) and value.id in names for value in values)
