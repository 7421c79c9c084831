"""A model's own method for a fresh state, which nothing calls during training, is called in each step."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.carrying import Boundary, find_carrier
from inplace_lens.fixes.remedies.training import without_retain_graph
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.expressions import called_name, calls_in
from inplace_lens.fixes.syntax.variables import assignments, parameters

_RESETS = re.compile(r"reset|clear|init_")


def propose(scene: Scene) -> Iterator[Draft]:
    carrier = find_carrier(scene)
    model = carrier.document.enclosing(carrier.statement, ast.ClassDef) if carrier else None
    if carrier is None or model is None:
        return
    document, state, boundary = carrier.document, carrier.variables[0], carrier.boundaries[0]
    for method in model.body:
        if not isinstance(method, ast.FunctionDef) or not _RESETS.search(method.name) or len(parameters(method)) > 1:
            continue
        call = f"{boundary.owner}.{method.name}()"
        if called_name(carrier.initial_value(state)) == method.name:
            call = f"{boundary.name_of(state)} = {call}"
        elif not assignments(document, method, state):
            continue
        if not _is_called_in_training(document, boundary, method.name):
            change, place = boundary.insert(call, at_opening=True)
            yield Draft(
                "reset-state",
                f"Start each step afresh with `{method.name}()`, {place}",
                [change, *without_retain_graph(scene)],
                caveat="A step no longer sees the state that the one before left.",
                intent=Intent.FORGETS,
            )


def _is_called_in_training(document: Document, boundary: Boundary, method: str) -> bool:
    """Then the author has already said when the state starts anew."""
    return any(
        getattr(source.scope(call), "name", "") != "__init__"
        for source in (document, boundary.document)
        for call in calls_in(source.tree, method)
    )
