"""A write through `.data` becomes one that autograd knows about."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.clone_read import copies_for_the_save
from inplace_lens.fixes.remedies.grad_mode import grad_mode_around
from inplace_lens.fixes.remedies.out_of_place import NO_TWIN, is_whole_statement, rewrite
from inplace_lens.fixes.remedies.rebinding import risk_of_rebinding
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import brief, called_name, mentions
from inplace_lens.fixes.syntax.variables import definition
from inplace_lens.fixes.syntax.writes import Form, WriteSite


def propose(scene: Scene) -> Iterator[Draft]:
    write = scene.write
    if write is None or write.data is None:
        return
    document = write.document
    source = definition(document, write.base)
    is_computed_here = source is not None and document.scope(source) is document.scope(write.statement)
    if scene.updates_parameter or not (isinstance(write.base, ast.Name) or is_computed_here):
        yield from _for_lasting_state(scene, write, write.data)
    elif risk_of_rebinding(scene, write, write.base) is not None:
        yield Draft(
            "remove-data",
            f"Drop `.data`, and write a new {brief(write.base)} that autograd can follow",
            _tracked(write, write.data),
            Fit.BEST,
            caveat="The gradients now take the write into account.",
            intent=Intent.CHANGES,
        )


def _tracked(write: WriteSite, data: ast.Attribute) -> list[Change]:
    document = write.document
    plain = [_without_data(write, use) for use in mentions(write.statement, data)]
    if write.form is Form.DATA:
        return plain
    has_twin = write.form is Form.METHOD and is_whole_statement(write) and called_name(write.node) not in NO_TWIN
    if write.target is data and data.value is write.base and (has_twin or write.form is Form.OPERATOR):
        return [*plain, *rewrite(write, write.base)]
    name = document.text(write.base)
    return [editing.insert_before(document, write.statement, f"{name} = {name}.clone()"), *plain]


def _for_lasting_state(scene: Scene, write: WriteSite, data: ast.Attribute) -> Iterator[Draft]:
    """A parameter or buffer is meant to change outside the graph, so the save gets a copy instead."""
    document, statement = write.document, write.statement
    changes = [_without_data(write, data)]
    if write.form is Form.DATA and isinstance(statement, ast.Assign):
        changes = [
            editing.replace(document, statement, f"{document.text(data.value)}.copy_({document.text(statement.value)})")
        ]
    if grad_mode_around(document, statement) is None:
        changes.insert(0, editing.wrap_line(document, statement, f"with {TORCH}.no_grad():"))
    for copy in copies_for_the_save(scene):
        if copy.name == "clone-read":
            title = f"{copy.title}, and replace `.data` by `torch.no_grad()`"
            yield replace(copy, name="remove-data", title=title, changes=[*copy.changes, *changes], safe=False)


def _without_data(write: WriteSite, use: ast.expr) -> Change:
    end = write.document.end(use)
    return Change(write.document, write.document.source.text.rindex(".", 0, end), end, "")
