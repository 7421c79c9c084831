"""A source file as a syntax tree, or a clear reason why not."""

from __future__ import annotations

import ast
import re
import warnings
from functools import cached_property

from inplace_lens.sources import Source, SourceError

DEEPEST_NESTING = 1000
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_UNINDENTED_LINE = re.compile(r"^[^\s#]", re.MULTILINE)
_MAIN_GUARD = re.compile(r"""^if\s+__name__\s*==\s*["']__main__""", re.MULTILINE)


class Unit:
    """One parsed file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.tree = _parse(source)
        self._generators: dict[ast.AST, bool] = {}

    def text_of(self, node: ast.stmt | ast.expr) -> str:
        """The whole lines of a node: searching them is far quicker than walking it."""
        return "".join(self.source.lines[node.lineno - 1 : node.end_lineno])

    def is_generator(self, function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> bool:
        known = self._generators.get(function)
        if known is None:
            known = self._generators[function] = "yield" in self.text_of(function) and _yields(function)
        return known

    @cached_property
    def has_main_guard(self) -> bool:
        return "__main__" in self.source.text and _MAIN_GUARD.search(self.source.text) is not None


def _parse(source: Source) -> ast.Module:
    too_deep = SourceError(f"{source.path} is nested more than {DEEPEST_NESTING} levels deep, so it was not analysed.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = _parse_code(source.code)
    except SyntaxError as error:
        cell, line = source.in_cell(error.lineno or 1)
        place = f"{source.path}:{line}" if cell is None else f"{source.path}, cell {cell}, line {line}"
        raise SourceError(f"{place}: syntax error: {error.msg}.") from None
    except ValueError as error:
        raise SourceError(f"{source.path} is not Python source: {error}.") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    if _too_deep(tree, source.lines):
        raise too_deep
    return tree


def _parse_code(code: str) -> ast.Module:
    try:
        return ast.parse(code)
    except IndentationError as error:
        if _UNINDENTED_LINE.search(code):
            raise
        # A fragment pasted from inside a function.
        try:
            return ast.increment_lineno(ast.parse("if True:\n" + code), -1)
        except SyntaxError:
            raise error from None


def _too_deep(tree: ast.Module, lines: list[str]) -> bool:
    # Each level takes a character at least, so only the rare long statement is walked in full.
    has_long_line = max(map(len, lines), default=0) > DEEPEST_NESTING // 4
    pending: list[tuple[list[ast.stmt], int]] = [(tree.body, 1)]
    while pending:
        block, depth = pending.pop()
        if depth > DEEPEST_NESTING:
            return True
        for statement in block:
            if hasattr(statement, "body") or isinstance(statement, ast.Match):
                pending += [(inner, depth + 1) for name in _BLOCKS if (inner := getattr(statement, name, None))]
            elif has_long_line or (statement.end_lineno or 0) - statement.lineno > 20:
                size = sum(map(len, lines[statement.lineno - 1 : statement.end_lineno]))
                if size > DEEPEST_NESTING and _depth(statement) > DEEPEST_NESTING:
                    return True
    return False


def _depth(root: ast.AST) -> int:
    depth, level = 0, [root]
    while level:
        depth, level = depth + 1, [child for node in level for child in ast.iter_child_nodes(node)]
    return depth


def _yields(function: ast.AST) -> bool:
    pending = list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        if isinstance(node, (ast.Yield, ast.YieldFrom)):
            return True
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)
    return False
