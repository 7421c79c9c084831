"""One parsed file: the text of each node, the nodes around it, and the node that a location means."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import TypeVar

from inplace_lens.findings import Frame, Location
from inplace_lens.sources import Source

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Module
Loop = ast.For | ast.While
Placed = ast.expr | ast.stmt | ast.keyword
Point = Location | Frame
NodeType = TypeVar("NodeType", bound=ast.AST)


def parse(code: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an odd escape in the user's string is not ours to report
        return ast.parse(code)


class Document:
    """Positions are offsets into `source.text`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = parse(source.code)
        self.nodes = list(ast.walk(self.tree))
        self.line_starts = [0, *accumulate(map(len, source.lines))]
        self._parents = {child: parent for parent in self.nodes for child in ast.iter_child_nodes(parent)}

    @cached_property
    def newline(self) -> str:
        match = re.search(r"\r\n|\r|\n", self.source.text)
        return match[0] if match else "\n"

    @cached_property
    def indent_unit(self) -> str:
        return next(
            (
                self.indent(body[0])
                for node in self.tree.body
                if (body := getattr(node, "body", None)) and self.indent(body[0])
            ),
            "    ",
        )

    @cached_property
    def imports(self) -> dict[str, str]:
        """What each imported name stands for, such as `F` for `torch.nn.functional`."""
        names = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    package = alias.name.partition(".")[0]
                    names[alias.asname or package] = alias.name if alias.asname else package
            elif isinstance(node, ast.ImportFrom):
                names.update({alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names})
        return names

    @cached_property
    def method_names(self) -> set[str]:
        classes = (node for node in self.nodes if isinstance(node, ast.ClassDef))
        return {member.name for each in classes for member in each.body if isinstance(member, Function)}

    def qualified(self, node: ast.expr) -> str:
        """The full name of something imported, or "" for anything else."""
        if isinstance(node, ast.Attribute):
            owner = self.qualified(node.value)
            return owner and f"{owner}.{node.attr}"
        if isinstance(node, ast.Name):
            # A pasted fragment has no imports, and uses the customary names.
            customary = {"torch": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}
            return self.imports.get(node.id) or customary.get(node.id, "")
        return ""

    def offset(self, line: int, utf8_offset: int) -> int:
        return self.line_starts[line - 1] + self.source.column_of(line, utf8_offset) - 1

    def start(self, node: Placed) -> int:
        return self.offset(node.lineno, node.col_offset)

    def end(self, node: Placed) -> int:
        return self.offset(last_line(node), node.end_col_offset or 0)

    def line_end(self, line: int) -> int:
        """The offset of the line's end, before its line break."""
        return self.line_starts[line - 1] + len(self.source.lines[line - 1].rstrip("\r\n"))

    def text(self, node: Placed) -> str:
        return self.source.text[self.start(node) : self.end(node)]

    def indent(self, node: Placed) -> str:
        line = self.source.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def line_name(self, node: Placed) -> str:
        cell, line = self.source.in_cell(node.lineno)
        return f"line {line}" if cell is None else f"line {line} of cell {cell}"

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Innermost first, without the node itself."""
        while (parent := self._parents.get(node)) is not None:
            yield parent
            node = parent

    def within(self, node: ast.AST, outer: ast.AST) -> bool:
        return node is outer or outer in self.ancestors(node)

    def enclosing(self, node: ast.AST, kind: type[NodeType]) -> NodeType | None:
        return next((outer for outer in (node, *self.ancestors(node)) if isinstance(outer, kind)), None)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def scope(self, node: ast.AST) -> Scope:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Scope)), self.tree)

    def surroundings(self, node: ast.AST) -> Iterator[ast.stmt]:
        """The node's statement and the compound statements around it, up to its function."""
        for outer in (node, *self.ancestors(node)):
            if isinstance(outer, Scope) and outer is not node:
                return
            if isinstance(outer, ast.stmt):
                yield outer

    def loops(self, node: ast.AST) -> list[Loop]:
        """The loops around a node within its function, innermost first."""
        return [outer for outer in self.surroundings(node) if isinstance(outer, Loop) and outer is not node]

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The list of statements that holds this one."""
        fields = ast.iter_fields(self._parents[statement])
        return next(value for _, value in fields if isinstance(value, list) and statement in value)

    def owns_lines(self, statement: ast.stmt) -> bool:
        """False for `if done: stop()` and for `a(); b()`."""
        before = self.source.text[self.line_starts[statement.lineno - 1] : self.start(statement)]
        after = self.source.text[self.end(statement) : self.line_end(last_line(statement))].strip()
        return not before.strip() and (not after or after.startswith("#"))

    def nodes_at(self, point: Point) -> list[Placed]:
        """What a location may mean, likeliest first: its own range, what is in it, then what is around it.

        A run gives the range of one instruction, which can be a part of an expression, or only a line.
        """
        line = self.source.line_of(point)
        if not 1 <= line <= len(self.source.lines):
            return []
        on_line = [
            node
            for node in self.nodes
            if isinstance(node, ast.expr | ast.stmt) and node.lineno <= line <= _last_own_line(node)
        ]
        if point.end_line is None or point.end_column is None:
            return sorted(on_line, key=lambda node: node.lineno != line)
        start = self.line_starts[line - 1] + point.column - 1
        end_line = min(line + point.end_line - point.line, len(self.source.lines))
        end = self.line_starts[end_line - 1] + point.end_column - 1

        def distance(node: Placed) -> tuple[bool, int, bool]:
            first, last = self.start(node), self.end(node)
            return last != end, abs(first - start) + abs(last - end), isinstance(node, ast.Expr)

        return sorted((node for node in on_line if self.start(node) < end and start < self.end(node)), key=distance)


def last_line(node: Placed) -> int:
    return node.end_lineno or node.lineno


def _last_own_line(node: ast.expr | ast.stmt) -> int:
    """For a compound statement, the last line of its header."""
    body = getattr(node, "body", None)
    return max(node.lineno, body[0].lineno - 1) if isinstance(body, list) else last_line(node)


@lru_cache(maxsize=8)
def document_of(source: Source) -> Document | None:
    """None for a text that does not parse."""
    try:
        return Document(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
