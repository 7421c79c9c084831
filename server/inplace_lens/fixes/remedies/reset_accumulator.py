"""A sum of losses starts again in each step. Detaching it instead would leave the old terms in the loss."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.carrying import find_carrier
from inplace_lens.fixes.remedies.training import without_retain_graph
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax.editing import TORCH
from inplace_lens.fixes.syntax.expressions import spelled
from inplace_lens.fixes.syntax.flow import used


def propose(scene: Scene) -> Iterator[Draft]:
    carrier = find_carrier(scene)
    if carrier is None or not carrier.sums_from_nothing(variable := carrier.variables[0]):
        return
    start = carrier.initial_value(variable)
    assert start is not None
    # Next to the sum itself, the reset is easiest to find.
    for boundary in sorted(carrier.boundaries, key=lambda boundary: boundary.closing is not None):
        name = boundary.name_of(variable)
        is_portable = boundary.document is carrier.document and all(
            carrier.document.qualified(node) for node in ast.walk(start) if isinstance(node, ast.Name)
        )
        value = spelled(start) if is_portable or not used(start) else f"{TORCH}.zeros_like({name})"
        change, place = boundary.insert(f"{name} = {value}", at_opening=True)
        yield Draft(
            "reset-accumulator",
            f"Reset `{name}` in each step, {place}",
            [change, *without_retain_graph(scene)],
            Fit.BEST,
            caveat="The loss no longer includes the terms of earlier steps.",
            intent=Intent.FORGETS,
            guess=carrier.may_be_history,
        )
