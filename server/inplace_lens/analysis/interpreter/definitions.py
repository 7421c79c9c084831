"""`def`, `class` and `import`. Their work is put off until the name is read."""

from __future__ import annotations

import ast
import functools
from typing import Any

from inplace_lens.analysis.interpreter.classes import Class
from inplace_lens.analysis.interpreter.expressions import bind_name
from inplace_lens.analysis.interpreter.functions import Function, decorate
from inplace_lens.analysis.interpreter.imports import run_apart
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Lazy, attribute_of


def define_function(run: Run, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    frame, decorators = run.frame, node.decorator_list
    function: Any = Function(run, node, frame.defining)
    if decorators:
        # `@name.setter` reads the name that it is about to replace.
        if frame.function is not None or node.name in frame.scope.fields or _registers(run, decorators):
            function = decorate(run, function, decorators)
        else:
            plain = function
            function = Lazy(lambda: run_apart(run, frame, lambda: decorate(run, plain, decorators)))
    bind_name(run, node.name, function)


def define_class(run: Run, node: ast.ClassDef) -> None:
    cls = Class(run, node)
    if _registers(run, node.decorator_list):
        decorate(run, cls, node.decorator_list)
    bind_name(run, node.name, cls)


def _registers(run: Run, decorators: list[ast.expr]) -> bool:
    """Whether a decorator is there for its effect: a program may look the definition up in a registry."""
    return run.is_program and any("regist" in run.frame.unit.text_of(each).lower() for each in decorators)


def import_modules(run: Run, statement: ast.Import) -> None:
    for alias in statement.names:
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        _bind_import(
            run, alias.asname or dotted, Lazy(functools.partial(run.importer.module, run, run.frame.unit, dotted))
        )


def import_from(run: Run, statement: ast.ImportFrom) -> None:
    module = Lazy(functools.partial(run.importer.module, run, run.frame.unit, statement.module or "", statement.level))
    for alias in statement.names:
        if alias.name == "*":
            run.frame.scope.module.stars += (module,)
        else:
            _bind_import(run, alias.asname or alias.name, Lazy(functools.partial(_member, run, module, alias.name)))


def _bind_import(run: Run, name: str, value: Lazy) -> None:
    scope = run.frame.scope
    if run.guard and scope.parent is None:
        # `if is_torch_available(): import torch` holds wherever the name is used, so it is kept out of the join.
        scope.fields[name] = value
    else:
        bind_name(run, name, value)


def _member(run: Run, module: Lazy, name: str) -> Any:
    return attribute_of(run, module.force(), name)
