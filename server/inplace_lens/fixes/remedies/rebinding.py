"""What the remedies that give a variable a new tensor have in common."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from inplace_lens.findings import Kind
from inplace_lens.fixes.drafts import Fit
from inplace_lens.fixes.remedies.grad_mode import grad_mode_around
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax.expressions import METADATA, assigns, brief, is_path, reads
from inplace_lens.fixes.syntax.sharing import is_private
from inplace_lens.fixes.syntax.variables import can_rebind, is_used_after, later_reads, parameters
from inplace_lens.fixes.syntax.writes import WriteSite

_DEFERRED = (ast.Lambda, ast.GeneratorExp)


@dataclass(frozen=True)
class Risk:
    """What follows when a write no longer reaches the old tensor."""

    safe: bool
    caveat: str

    @property
    def fit(self) -> Fit:
        return Fit.BEST if self.safe else Fit.GOOD


def risk_of_rebinding(scene: Scene, write: WriteSite, variable: ast.expr) -> Risk | None:
    """None where the fix must be withheld, because it would lose the write or cannot be written."""
    document = write.document
    # A leaf that is kept in an attribute is a parameter, which cannot be replaced by a plain tensor.
    is_parameter = scene.finding.kind is Kind.LEAF_WRITE and isinstance(variable, ast.Attribute)
    if is_parameter or not can_rebind(document, variable):
        return None
    risk = risk_of_copying(scene, write, variable)
    return risk if risk.safe or is_used_after(document, variable, write.statement) else None


def risk_of_copying(scene: Scene, write: WriteSite, tensor: ast.expr) -> Risk:
    document = write.document
    if grad_mode_around(document, write.node):
        return Risk(False, f"Without gradients, the new {brief(tensor)} is cut off from the graph of the old one.")
    if scene.finding.kind is Kind.LEAF_WRITE:
        return Risk(False, f"The leaf keeps its old value, and {brief(tensor)} is no longer a leaf.")
    if isinstance(tensor, ast.Name) and tensor.id in parameters(document.scope(tensor)):
        caveat = f"The caller no longer sees this change to {brief(tensor)}."
    else:
        caveat = f"Other names for {brief(tensor)}, and its views, no longer see this change."
    # An untracked write is unknown to autograd, so making it a tracked one changes the gradients.
    is_tracked = scene.finding.kind is not Kind.UNTRACKED_WRITE
    return Risk(is_tracked and is_private(document, tensor, write.node), caveat)


def only_result_is_used(write: WriteSite) -> bool:
    """In `y = x.add_(1)`, nothing reads or writes the new value by the name `x`, so `y` need not be the same tensor."""
    document, variable = write.document, write.target
    if not is_path(variable):
        return True
    uses = [use for use in reads(write.statement, variable) if not document.within(use, write.node)]
    if not assigns(write.statement, variable):
        if not isinstance(variable, ast.Name):
            return False
        uses += later_reads(document, variable, write.node)
        # These may run after the write, though they stand before it.
        deferred = [node for node in ast.walk(document.scope(variable)) if isinstance(node, _DEFERRED)]
        uses += [use for node in deferred for use in reads(node, variable)]
    return all(getattr(document.parent(use), "attr", "") in METADATA for use in uses)
