"""The texts that fixes lead to. Nothing here writes a file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from inplace_lens.findings import UserError
from inplace_lens.fixes.model import Edit, Fix
from inplace_lens.sources import Loader, Source, notebook_source

_LINE_END = re.compile(r"\r\n|\r|\n")


def apply_edits(fixes: Fix | Iterable[Fix], load: Loader) -> dict[str, Source]:
    """The new text of each file that changes. Raises `UserError` for a fix that was made for another text."""
    chosen = [fixes] if isinstance(fixes, Fix) else list(fixes)
    sources = {path: load(path) for fix in chosen for path in fix.digests}
    for fix in chosen:
        for path, digest in fix.digests.items():
            if sources[path].digest != digest:
                raise UserError(f"{path} has changed since this fix was made. Ask for the fixes again.")
    for first, second in combinations(chosen, 2):
        if conflict(first, second):
            raise UserError(f"“{first.title}” and “{second.title}” change the same code. Apply one at a time.")
    # Two fixes may need the same import, which is added once.
    edits = list(dict.fromkeys(edit for fix in chosen for edit in fix.edits))
    paths = dict.fromkeys(edit.path for edit in edits)
    return {path: _edited(sources[path], [edit for edit in edits if edit.path == path]) for path in paths}


def conflict(first: Fix, second: Fix) -> bool:
    return any(_overlap(one, other) for one in first.edits for other in second.edits)


def _overlap(one: Edit, other: Edit) -> bool:
    if one == other or (one.path, one.cell) != (other.path, other.cell):
        return False
    one_start, other_start = (one.line, one.column), (other.line, other.column)
    return one_start == other_start or (
        one_start < (other.end_line, other.end_column) and other_start < (one.end_line, one.end_column)
    )


def _edited(source: Source, edits: Sequence[Edit]) -> Source:
    if not source.cells:
        return replace(source, text=_spliced(source.text, edits))
    cells = [(cell.number, _spliced(cell.text, [e for e in edits if e.cell == cell.number])) for cell in source.cells]
    return notebook_source(source.path, cells)


def _spliced(text: str, edits: Sequence[Edit]) -> str:
    starts = [0, *(match.end() for match in _LINE_END.finditer(text)), len(text)]
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.line, edit.column, edit.end_line, edit.end_column)):
        pieces += [text[done : starts[edit.line - 1] + edit.column - 1], edit.text]
        done = starts[edit.end_line - 1] + edit.end_column - 1
    return "".join(pieces) + text[done:]
