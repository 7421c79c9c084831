"""Follows plain numbers through the source, where no tensor is left to carry their history."""

from __future__ import annotations

import ast

from inplace_lens.tracer.explain.syntax import (
    Spot,
    collected_into,
    spot_of,
    statements_in,
    targets_of,
    variable_of,
    variables_read,
)
from inplace_lens.tracer.recording.stacks import Stack, user_calls


def flows_to(source: Stack, sink: Stack) -> bool:
    """Whether the value made by the call `source` reaches the call `sink`, by assignments and returns."""
    sinks = [spot for call in user_calls(sink) if (spot := spot_of(call)) is not None]
    for call in user_calls(source):
        spot = spot_of(call)
        if spot is None:
            return False
        reached, names = _spread(spot)
        attributes = {name for name in names if "." in name}
        for other in sinks:
            if other.scope is spot.scope and other.statement in reached:
                return other.statement is not spot.statement or other is sinks[0]
            if attributes & variables_read(other.statement):
                return True
        returns = any(isinstance(statement, ast.Return) for statement in reached)
        if not returns and not call[0].co_name.startswith("<"):
            return False
    return False


def _spread(spot: Spot) -> tuple[set[ast.stmt], set[str]]:
    """The statements of this function that the value reaches, in any order, and the variables that hold it."""
    reached: set[ast.stmt] = {spot.statement}
    names = _receivers(spot.statement)
    simple = [statement for statement in statements_in(spot.scope) if not hasattr(statement, "body")]
    while more := [s for s in simple if s not in reached and names & variables_read(getattr(s, "value", None) or s)]:
        reached.update(more)
        names.update(name for statement in more for name in _receivers(statement))
    return reached, names


def _receivers(statement: ast.stmt) -> set[str]:
    collected = collected_into(statement)
    holders = [collected[0]] if collected else targets_of(statement)
    return {name for holder in holders if (name := variable_of(holder)) and name != "_"}
