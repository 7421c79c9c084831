"""The rewrites that need a concrete syntax tree. Import this lazily: libcst takes a while to load.

Each parses only the piece of text that it is given, so the size of the file does not matter.
"""

from __future__ import annotations

import libcst

from inplace_lens.fixes.syntax.editing import Unfixable


def without_argument(call_text: str, position: int) -> str:
    """The call without one argument and its comma. Comments between the arguments stay."""
    call = _parse_call(call_text)
    arguments = list(call.args)
    removed = arguments.pop(position)
    before = arguments[position - 1] if position else None
    if before is not None and position == len(arguments):
        gap = before.comma.whitespace_after if isinstance(before.comma, libcst.Comma) else None
        if "#" not in _code(gap) + _code(removed):
            arguments[-1] = before.with_changes(comma=removed.comma, whitespace_after_arg=removed.whitespace_after_arg)
            return _code(call.with_changes(args=arguments))
    elif "#" not in _code(removed):
        return _code(call.with_changes(args=arguments))
    raise Unfixable  # a comment belongs to this argument


def with_argument(call_text: str, argument_text: str) -> str:
    """The call with one more argument at its end, laid out like the one before it."""
    call = _parse_call(call_text)
    (added,) = _parse_call(f"f({argument_text})").args
    arguments = list(call.args)
    if arguments:
        last = arguments[-1]
        added = added.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        arguments[-1] = libcst.Arg(last.value, last.keyword, last.equal, star=last.star)
    return _code(call.with_changes(args=[*arguments, added]))


def reindented(lines: str, old: str, new: str) -> str:
    """Whole statements moved from the indentation `old` to `new`. The inside of a string stays as it is."""
    header = "if True:\n" if old else ""
    module = _parse(f"{header}{lines}\n")
    first = module.body[0]
    if isinstance(first, libcst.If) and old:
        body = list(libcst.ensure_type(first.body, libcst.IndentedBlock).body)
    else:
        body = [first.with_changes(leading_lines=module.header), *module.body[1:]]
    if new:
        body = [libcst.If(libcst.Name("True"), libcst.IndentedBlock(body, indent=new))]
    text = module.with_changes(body=body, header=(), footer=(), default_newline="\n").code.removesuffix("\n")
    return text.partition("\n")[2] if new else text


def _parse(text: str) -> libcst.Module:
    try:
        return libcst.parse_module(text)
    except libcst.ParserSyntaxError:  # syntax newer than libcst
        raise Unfixable from None


def _parse_call(text: str) -> libcst.Call:
    # The parentheses allow a call whose receiver spans several lines.
    line = libcst.ensure_type(_parse(f"({text})").body[0], libcst.SimpleStatementLine)
    call = libcst.ensure_type(line.body[0], libcst.Expr).value
    return libcst.ensure_type(call, libcst.Call).with_changes(lpar=(), rpar=())


def _code(node: libcst.CSTNode | None) -> str:
    return libcst.Module([]).code_for_node(node) if node else ""
