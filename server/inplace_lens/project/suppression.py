"""`# inplace-lens: ignore[kind]`: reading such comments, and the fix that adds one.

A comment covers the statement that it is in or, alone on its line, the next statement.
"""

from __future__ import annotations

import functools
import io
import re
import tokenize
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inplace_lens.findings import Finding, UserError
from inplace_lens.sources import Loader, Source

if TYPE_CHECKING:
    from inplace_lens.fixes.model import Fix

_DIRECTIVE = re.compile(r"#\s*inplace-lens\s*:\s*ignore(?:\s*\[(?P<kinds>[^\]]*)\]|(?![\w-]|\s*[\[(]))")
_LAYOUT = (tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


@dataclass
class _Statement:
    first_line: int = 0
    last_line: int = 0
    comments: list[tokenize.TokenInfo] = field(default_factory=list)
    # The lines that do not end inside a string or in a backslash.
    commentable: list[int] = field(default_factory=list)


def is_suppressed(finding: Finding, source: Source) -> bool:
    if finding.primary is None or "inplace-lens" not in source.text:
        return False
    for comment in _statement_at(source, source.line_of(finding.primary)).comments:
        for directive in _DIRECTIVE.finditer(comment.string):
            if directive["kinds"] is None or finding.kind.value in re.split(r"[\s,]+", directive["kinds"]):
                return True
    return False


def suppression_fix(finding: Finding, load: Loader) -> Fix:
    """The edit that hides this finding: one more kind in the statement's comment, or a new comment."""
    from inplace_lens.fixes.model import Edit, Fix  # A plain check never needs the fixes.

    if finding.primary is None:
        raise UserError("this finding has no line to put a comment on.")
    source, kind = load(finding.primary.path), finding.kind.value
    line = source.line_of(finding.primary)
    if not 1 <= line <= len(source.lines):
        raise UserError(f"{source.path} has changed and no longer has line {finding.primary.line}.")
    statement = _statement_at(source, line)
    for comment in statement.comments:
        if (directive := _DIRECTIVE.search(comment.string)) and directive["kinds"] is not None:
            listed = directive["kinds"].rstrip(", ")
            line, start = comment.start[0], comment.start[1] + directive.start("kinds") + len(listed)
            text = f", {kind}" if listed else kind
            break
    else:
        line = next((number for number in statement.commentable if number >= line), line)
        start, text = len(source.lines[line - 1].rstrip()), f"  # inplace-lens: ignore[{kind}]"
    cell, line = source.in_cell(line)
    return Fix(
        name="suppress",
        title=f"Ignore {kind} on this line",
        edits=(Edit(source.path, line, start + 1, line, start + 1, text, cell),),
        digests={source.path: source.digest},
        caveat="This hides the finding and leaves the program as it is.",
    )


def _statement_at(source: Source, line: int) -> _Statement:
    return _statements_by_line(source.code).get(line) or _Statement()


@functools.lru_cache(maxsize=8)
def _statements_by_line(code: str) -> dict[int, _Statement]:
    statements = [_Statement()]
    try:
        for token in tokenize.generate_tokens(io.StringIO(code, newline=None).readline):
            current = statements[-1]
            if token.type == tokenize.COMMENT:
                current.comments.append(token)
            elif token.type in (tokenize.NL, tokenize.NEWLINE):
                current.commentable.append(token.start[0])
                if token.type == tokenize.NEWLINE:
                    statements.append(_Statement())
            elif token.type not in _LAYOUT:
                current.first_line, current.last_line = current.first_line or token.start[0], token.end[0]
    except (tokenize.TokenError, SyntaxError, UnicodeError):
        pass  # Half-typed code: the comments above the fault still count.
    return {line: found for found in statements for line in range(found.first_line, found.last_line + 1)}
