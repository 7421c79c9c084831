"""An update of a leaf is wrapped in `torch.no_grad()`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.remedies.drop_requires_grad import is_trained
from inplace_lens.fixes.remedies.grad_mode import grad_mode_at
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.editing import TORCH
from inplace_lens.fixes.syntax.expressions import base_of, brief, called_name, is_in_place_name, is_zero, spelled
from inplace_lens.fixes.syntax.flow import following, used
from inplace_lens.fixes.syntax.variables import defined_value
from inplace_lens.fixes.syntax.writes import Form, WriteSite


def propose(scene: Scene) -> Iterator[Draft]:
    write = scene.write
    if write is None or write.form in (Form.FLAG, Form.MODULE) or isinstance(write.statement, ast.Return):
        return
    if scene.finding.kind is Kind.VIEW_WRITE and grad_mode_at(scene.origin) is None:
        return
    document = write.document
    trail = scene.trail(scene.finding.cause)
    in_forward = any(getattr(site.document.scope(site.statement), "name", "") == "forward" for site in trail)
    # Nobody means a forward to scale or shift a parameter a little more with each call.
    if in_forward and write.form is Form.OPERATOR and isinstance(write.target, ast.Name):
        return
    if _collects_results(write, in_forward):
        return
    is_differentiated = "create_graph" in spelled(document.scope(write.statement))
    yield Draft(
        "no-grad-update",
        f"Update {brief(write.base)} under `torch.no_grad()`",
        [editing.wrap(document, _whole_update(write), f"with {TORCH}.no_grad():")],
        Fit.GOOD if in_forward else Fit.BEST,
        caveat="No gradient passes through the values that are written.",
        guess=in_forward or is_differentiated,
    )


def _collects_results(write: WriteSite, in_forward: bool) -> bool:
    """A sum or a buffer that starts empty and is never trained itself. Under `no_grad` it would train nothing."""
    document, leaf = write.document, write.base
    start = defined_value(document, leaf) if isinstance(leaf, ast.Name) else None
    if start is None or not is_zero(start) or is_trained(document, leaf):
        return False
    is_sum = write.form is Form.OPERATOR and write.target is leaf and bool(document.loops(write.node))
    return is_sum or bool(document.loops(start)) or (in_forward and document.scope(start) is document.scope(leaf))


def _whole_update(write: WriteSite) -> list[ast.stmt]:
    """The write with those like it that follow, or the loop over parameters that holds nothing else."""
    document, statement = write.document, write.statement
    while isinstance(outer := document.parent(statement), ast.For | ast.If) and _only_writes(outer):
        statement = outer
    group = [statement]
    for later in following(document, statement):
        is_alike = spelled(write.base) in used(later) or ".grad" in spelled(later)
        if not (_only_writes(later) and is_alike and _writes_a_leaf(write, later)):
            break
        group.append(later)
    return group


def _writes_a_leaf(write: WriteSite, statement: ast.stmt) -> bool:
    """Rules out `loss += w.norm()`, which only reads the leaf."""
    if not isinstance(statement, ast.AugAssign):
        return True
    return spelled(base_of(statement.target)) == spelled(write.base) or ".grad" in spelled(statement)


def _only_writes(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.For | ast.If):
        return all(map(_only_writes, [*statement.body, *statement.orelse]))
    if isinstance(statement, ast.Assign):
        return isinstance(statement.targets[0], ast.Subscript) or spelled(statement.targets[0]).endswith(".grad")
    is_call = isinstance(statement, ast.Expr) and is_in_place_name(called_name(statement.value))
    return is_call or isinstance(statement, ast.AugAssign)
