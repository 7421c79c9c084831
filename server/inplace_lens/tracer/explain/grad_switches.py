"""Finds in the source the `with` statement or decorator that switched gradients off."""

from __future__ import annotations

import ast

from inplace_lens.findings import Location
from inplace_lens.tracer.explain.syntax import spots_in
from inplace_lens.tracer.recording.stacks import Stack

_GRAD_SWITCHES = ("no_grad", "inference_mode", "set_grad_enabled")


def locate_grad_switch(stack: Stack, label: str, switches: tuple[str, ...] = _GRAD_SWITCHES) -> Location | None:
    """The `with` statement or decorator of the user's under which this call ran."""
    for spot in spots_in(stack):
        for node in spot.enclosing():
            if isinstance(node, (ast.With, ast.AsyncWith)):
                candidates: list[ast.expr] = [item.context_expr for item in node.items]
            else:
                candidates = getattr(node, "decorator_list", [])
            for candidate in candidates:
                if _switches_off(candidate, switches):
                    return spot.locate(candidate, stack, label)
    return None


def _switches_off(expression: ast.expr, switches: tuple[str, ...]) -> bool:
    function = expression.func if isinstance(expression, ast.Call) else expression
    name = ast.unparse(function).rpartition(".")[2]
    arguments = [ast.unparse(argument) for argument in getattr(expression, "args", ())]
    return name in switches and arguments != (["True"] if name == "set_grad_enabled" else ["False"])
