"""The syntax at a recorded call."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from inplace_lens.findings import Location
from inplace_lens.tracer.explain.locations import locate_range
from inplace_lens.tracer.recording.files import text_of
from inplace_lens.tracer.recording.stacks import Call, Stack, position_of, user_calls

Span = tuple[int, int, int, int]
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.Module)
_LONGEST_NAME = 48


@dataclass(frozen=True)
class Spot:
    """A call in its file: the nodes that enclose it, innermost first, down to the module."""

    call: Call
    path: tuple[ast.AST, ...]

    @property
    def node(self) -> ast.AST:
        return self.path[0]

    @property
    def statement(self) -> ast.stmt:
        return next(node for node in self.path if isinstance(node, ast.stmt))

    @property
    def scope(self) -> ast.AST:
        inside = self.path[self.path.index(self.statement) + 1 :]
        return next(node for node in inside if isinstance(node, SCOPES))

    def enclosing(self) -> Iterator[ast.AST]:
        """The statements around it, up to and including its function."""
        yield from self.path[self.path.index(self.statement) + 1 : self.path.index(self.scope) + 1]

    def locate(self, node: ast.AST, stack: Stack, label: str) -> Location:
        return locate_range(self.call, stack, span_of(node), label)


def span_of(node: ast.AST) -> Span:
    """A compound statement is represented by its header's last expression, not its body."""
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return (node.lineno, node.col_offset, *span_of(node.items[-1].context_expr)[2:])
    if isinstance(node, (ast.For, ast.If, ast.While)):
        return (node.lineno, node.col_offset, *span_of(node.iter if isinstance(node, ast.For) else node.test)[2:])
    return _extent(node)


def _extent(node: ast.AST) -> Span:
    line, column, end_line, end = (getattr(node, n) for n in ("lineno", "col_offset", "end_lineno", "end_col_offset"))
    return line, column, end_line, end


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=1024)
def _spot(filename: str, text: str, call: Call) -> Spot | None:
    """`filename` is part of the key because code objects from different files can compare equal."""
    tree = _parse(text)
    line, end_line, column, end_column = position_of(*call)
    if tree is None or line is None:
        return None
    path: list[ast.AST] = [tree]
    while True:
        for child in _positioned_children(path[-1]):
            first, start, last, end = _extent(child)
            if column is None or end_column is None or end_line is None:
                inside = isinstance(child, (ast.stmt, ast.ExceptHandler)) and first <= line <= last
            else:
                inside = (first, start) <= (line, column) and (end_line, end_column) <= (last, end)
            if inside:
                path.append(child)
                break
        else:
            return Spot(call, tuple(reversed(path))) if len(path) > 1 else None


def spot_of(call: Call) -> Spot | None:
    filename = call[0].co_filename
    return _spot(filename, text_of(filename) or "", call)


def spots_in(stack: Stack) -> list[Spot]:
    """The user's calls whose source is at hand, innermost first."""
    return [spot for call in user_calls(stack) if (spot := spot_of(call)) is not None]


def _positioned_children(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if hasattr(child, "lineno"):
            yield child
        else:
            yield from _positioned_children(child)


def statements_in(scope: ast.AST) -> Iterator[ast.stmt]:
    """The statements of one function, in source order, without those of the functions inside it."""
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, (*SCOPES, ast.expr)):
            yield from statements_in(child)


def short_text(node: ast.AST | None) -> str | None:
    text = ast.unparse(node) if node is not None else ""
    return text if 0 < len(text) <= _LONGEST_NAME else None


def variable_of(node: ast.AST) -> str | None:
    """`self.states` for `self.states[i][0]`."""
    while isinstance(node, (ast.Subscript, ast.Starred)):
        node = node.value
    return ast.unparse(node) if isinstance(node, (ast.Name, ast.Attribute)) else None


def variables_read(node: ast.AST) -> set[str]:
    return {ast.unparse(part) for part in ast.walk(node) if isinstance(part, (ast.Name, ast.Attribute))}


def targets_of(statement: ast.stmt) -> list[ast.expr]:
    if isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, (ast.AugAssign, ast.AnnAssign)):
        targets = [statement.target]
    else:
        return []
    return [part for target in targets for part in unpacked(target)]


def unpacked(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, (ast.Tuple, ast.List)):
        return [part for item in node.elts for part in unpacked(item)]
    return [node]


def collected_into(statement: ast.stmt) -> tuple[ast.expr, list[ast.expr]] | None:
    """(container, items) for `container.append(item)` and its like."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return None
    if call.func.attr not in ("append", "extend", "add", "insert", "push", "put", "appendleft", "register_buffer"):
        return None
    return call.func.value, [part for argument in call.args for part in unpacked(argument)]
