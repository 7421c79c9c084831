"""Finds the `with` block or decorator that turned gradients off."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from inplace_lens.fixes.scene import Site
from inplace_lens.fixes.syntax.document import Document, Function
from inplace_lens.fixes.syntax.expressions import last_name

_MODES = ("no_grad", "inference_mode", "set_grad_enabled")


@dataclass(frozen=True)
class GradMode:
    document: Document
    owner: ast.With | Function
    # `torch.no_grad()`, as it stands in the header or the decorator.
    node: ast.expr

    @property
    def name(self) -> str:
        return last_name(self.node)


def grad_mode_around(document: Document, node: ast.AST) -> GradMode | None:
    """The innermost one that holds the node, or that the node is a part of."""
    for outer in (node, *document.ancestors(node)):
        if isinstance(outer, ast.With | Function):
            modes = [item.context_expr for item in outer.items] if isinstance(outer, ast.With) else outer.decorator_list
            for mode in modes:
                if last_name(mode) in _MODES:
                    return GradMode(document, outer, mode)
    return None


def grad_mode_at(site: Site | None) -> GradMode | None:
    return grad_mode_around(site.document, site.nodes[0]) if site else None
