"""`sys.exit` and its relatives."""

from __future__ import annotations

import ast

from inplace_lens.analysis.interpreter.imports import External
from inplace_lens.analysis.interpreter.run import Run

_EXITS = ("sys.exit", "os._exit", "builtins.exit", "builtins.quit")


class ProgramEnded(Exception):
    """Every path has exited."""


def goes_on_after(run: Run, call: ast.Call) -> bool:
    """An exit with an error is passed over: it mostly asks for an argument, which the user will then give."""
    callee = call.func
    # Only plain names are evaluated a second time.
    plain = callee.value if isinstance(callee, ast.Attribute) else callee
    if not isinstance(plain, ast.Name) or getattr(callee, "attr", plain.id) not in ("exit", "_exit", "quit"):
        return True
    function = run.evaluate(callee)
    succeeds = all(isinstance(status, ast.Constant) and not status.value for status in call.args)
    if not (succeeds and isinstance(function, External) and function.name in _EXITS):
        return True
    # In a notebook the later cells can still be run.
    if not run.guard and not run.unit.source.cells:
        raise ProgramEnded
    return False
