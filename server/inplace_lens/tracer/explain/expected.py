"""An error that a test is waiting for is no finding."""

from __future__ import annotations

import ast

from inplace_lens.tracer.explain.syntax import spots_in
from inplace_lens.tracer.recording.stacks import Stack

_EXPECTING = ("raises", "assertRaises", "assertRaisesRegex", "assert_raises")


def is_expected_by_test(stack: Stack) -> bool:
    for spot in spots_in(stack):
        for node in (spot.node, *spot.enclosing()):
            calls = [item.context_expr for item in node.items] if isinstance(node, ast.With) else [node]
            if any(isinstance(c, ast.Call) and ast.unparse(c.func).rpartition(".")[2] in _EXPECTING for c in calls):
                return True
    return False
