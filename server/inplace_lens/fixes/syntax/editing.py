"""Small changes to a document. New text uses `\\n` and `TORCH`, which become the file's own when a fix is built."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from inplace_lens.fixes.syntax.document import Document, Function, Placed, last_line

# Stands for the file's own name for torch. It is an identifier, so that new text can be parsed.
TORCH = "_inplace_lens_torch_"
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.ListComp)


class Unfixable(Exception):
    """The code is laid out in a way that this change cannot keep."""


@dataclass(frozen=True)
class Change:
    document: Document
    start: int
    end: int
    text: str


def replace(document: Document, node: Placed, text: str) -> Change:
    return _narrowed(document, document.start(node), document.end(node), text)


def _narrowed(document: Document, start: int, end: int, text: str) -> Change:
    """Leaves out the text that stays the same at both ends."""
    old, new = document.source.text[start:end], text.replace(document.newline, "\n")
    if "\r" in old or TORCH in new:
        return Change(document, start, end, new)
    head = _shared_length(old, new)
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    return Change(document, start + head, end - tail, new[head : len(new) - tail])


def _shared_length(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((i for i, (left, right) in pairs if left != right), min(len(one), len(other)))


def prefix(document: Document, node: Placed, text: str) -> Change:
    return Change(document, document.start(node), document.start(node), text)


def suffix(document: Document, node: Placed, text: str) -> Change:
    return Change(document, document.end(node), document.end(node), text)


def call_method(document: Document, node: ast.expr, call: str) -> list[Change]:
    """`x` becomes `x.clone()`, and `a + b` becomes `(a + b).clone()`."""
    if isinstance(node, _ATOMS):
        return [suffix(document, node, f".{call}")]
    return [prefix(document, node, "("), suffix(document, node, f").{call}")]


def keep_only(document: Document, outer: ast.expr, inner: ast.expr) -> Change:
    """`x.detach()` becomes `x`."""
    return replace(document, outer, operand_text(document, inner))


def operand_text(document: Document, node: ast.expr) -> str:
    """The node's text, in parentheses unless it binds as tightly as a name."""
    text = document.text(node)
    return text if isinstance(node, (*_ATOMS, ast.Constant)) and "\n" not in text else f"({text})"


def rename_call(document: Document, call: ast.Call, name: str) -> Change:
    """Changes the last part of what is called."""
    if not isinstance(call.func, ast.Attribute):
        raise Unfixable
    end = document.end(call.func)
    return _narrowed(document, end - len(call.func.attr), end, name)


def remove_argument(document: Document, call: ast.Call, argument: ast.expr | ast.keyword) -> Change:
    from inplace_lens.fixes.syntax import concrete

    arguments: list[Placed] = [*call.args, *call.keywords]
    position = sorted(arguments, key=document.start).index(argument)
    return replace(document, call, concrete.without_argument(_plain(document, document.text(call)), position))


def switch_off(document: Document, call: ast.Call, flag: ast.keyword) -> Change:
    """Drops a keyword whose default is False. Where a comment hangs on it, it is set to False instead."""
    try:
        return remove_argument(document, call, flag)
    except Unfixable:
        return replace(document, flag.value, "False")


def add_argument(document: Document, call: ast.Call, text: str) -> Change:
    from inplace_lens.fixes.syntax import concrete

    return replace(document, call, concrete.with_argument(_plain(document, document.text(call)), text))


def insert_before(document: Document, statement: ast.stmt, lines: str) -> Change:
    """`lines` are whole statements, without the indentation of `statement`."""
    if not document.owns_lines(statement):
        if "\n" in lines or hasattr(statement, "body"):
            raise Unfixable
        return prefix(document, statement, f"{lines}; ")
    return _insert_above(document, statement, _indented(lines, document.indent(statement)))


def insert_after(document: Document, statement: ast.stmt, lines: str) -> Change:
    _require_own_lines(document, [statement])
    return _insert_below(document, statement, _indented(lines, document.indent(statement)))


def delete(document: Document, statements: Sequence[ast.stmt]) -> Change:
    """Removes neighbouring statements with their lines."""
    _require_own_lines(document, statements)
    return delete_lines(document, statements[0].lineno, last_line(statements[-1]))


def delete_lines(document: Document, first: int, last: int) -> Change:
    source = document.source
    ends_text = last == len(source.lines) or source.in_cell(last + 1)[0] != source.in_cell(last)[0]
    if not ends_text:
        return Change(document, document.line_starts[first - 1], document.line_starts[last], "")
    starts_text = source.in_cell(first)[1] == 1
    start = document.line_starts[first - 1] if starts_text else document.line_end(first - 1)
    return Change(document, start, document.line_end(last), "")


def copy_before(document: Document, statements: Sequence[ast.stmt], anchor: ast.stmt) -> Change:
    _require_own_lines(document, [anchor])
    copies = (_shifted(document, [statement], document.indent(anchor)) for statement in statements)
    return _insert_above(document, anchor, "\n".join(copies))


def move_after(document: Document, statements: Sequence[ast.stmt], anchor: ast.stmt) -> list[Change]:
    """Neighbouring statements move, and so do the comment lines just above them."""
    _require_own_lines(document, [anchor])
    if last_line(anchor) == last_line(statements[-1]):
        return [dedent(document, statements, anchor)]
    first = _first_comment_line(document, statements[0])
    text = _shifted(document, statements, document.indent(anchor), first)
    return [delete_lines(document, first, last_line(statements[-1])), _insert_below(document, anchor, text)]


def wrap(document: Document, statements: Sequence[ast.stmt], header: str) -> Change:
    """Puts neighbouring statements under a header such as `with torch.no_grad():`."""
    indent = document.indent(statements[0])
    body = _shifted(document, statements, indent + document.indent_unit)
    start, end = document.line_starts[statements[0].lineno - 1], document.line_end(last_line(statements[-1]))
    return Change(document, start, end, f"{indent}{header}\n{body}")


def wrap_line(document: Document, statement: ast.stmt, header: str) -> Change:
    """Like `wrap` for a statement of one line, whose text other changes can then still edit."""
    _require_own_lines(document, [statement])
    if last_line(statement) != statement.lineno:
        raise Unfixable
    return prefix(document, statement, f"{header}\n{document.indent(statement)}{document.indent_unit}")


def dedent(document: Document, statements: Sequence[ast.stmt], outer: ast.stmt) -> Change:
    """Brings neighbouring statements to the indentation of `outer`."""
    first = _first_comment_line(document, statements[0])
    text = _shifted(document, statements, document.indent(outer), first)
    return _narrowed(document, document.line_starts[first - 1], document.line_end(last_line(statements[-1])), text)


def unwrap(document: Document, block: ast.With | ast.If) -> list[Change]:
    """Removes the header of a block and keeps its body."""
    header_end = _first_comment_line(document, block.body[0]) - 1
    if document.source.lines[block.lineno - 1].lstrip().startswith("elif"):
        raise Unfixable
    return [dedent(document, block.body, block), delete_lines(document, block.lineno, header_end)]


def decorate(document: Document, function: Function, decorator: str) -> Change:
    """Adds the innermost decorator."""
    return prefix(document, function, f"@{decorator}\n{document.indent(function)}")


def _insert_above(document: Document, statement: ast.stmt, text: str) -> Change:
    start = document.line_starts[_first_comment_line(document, statement) - 1]
    return Change(document, start, start, f"{text}\n")


def _insert_below(document: Document, statement: ast.stmt, text: str) -> Change:
    end = document.line_end(last_line(statement))
    return Change(document, end, end, f"\n{text}")


def _first_comment_line(document: Document, statement: ast.stmt) -> int:
    """The statement's first line, counting its decorators and the comments directly above it."""
    line = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    block = document.block(statement)
    position = block.index(statement)
    # A comment at the top of a file may be a shebang or an encoding, and one in a string is no comment.
    floor = max(2, last_line(block[position - 1]) if position else 0)
    lead = f"{document.indent(statement)}#"
    while (
        line - 1 > floor and document.source.in_cell(line)[1] > 1 and document.source.lines[line - 2].startswith(lead)
    ):
        line -= 1
    return line


def _shifted(document: Document, statements: Sequence[ast.stmt], indent: str, first_line: int = 0) -> str:
    _require_own_lines(document, statements)
    start = document.line_starts[(first_line or statements[0].lineno) - 1]
    end = document.line_end(last_line(statements[-1]))
    text = document.source.text[start:end]
    if text != document.source.code[start:end]:
        raise Unfixable  # a notebook's magic
    old = document.indent(statements[0])
    if old == indent:
        return _plain(document, text)
    from inplace_lens.fixes.syntax import concrete

    return concrete.reindented(_plain(document, text), old, indent)


def _indented(lines: str, indent: str) -> str:
    return "\n".join(indent + line for line in lines.split("\n"))


def _plain(document: Document, text: str) -> str:
    return text.replace(document.newline, "\n")


def _require_own_lines(document: Document, statements: Sequence[ast.stmt]) -> None:
    if not all(map(document.owns_lines, statements)):
        raise Unfixable
