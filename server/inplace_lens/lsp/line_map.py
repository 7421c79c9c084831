"""Where the lines of one text are in another.

Comparing texts, rather than following edits, treats typing, undo, a formatter and `git checkout` all alike.
"""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from inplace_lens.lsp.paths import common_length
from inplace_lens.sources import Source


@dataclass(frozen=True)
class _Block:
    """Lines `start` to `end` of the old text (from 0, the end exclusive) and as many from `target` in the new."""

    start: int
    end: int
    target: int
    equal: bool


class LineMap:
    def __init__(self, old: Source, new: Source) -> None:
        self._blocks = list(_blocks(*([line.rstrip() for line in source.lines] for source in (old, new))))

    def unchanged(self, line: int) -> int | None:
        """Where the line is now, if it reads as it did."""
        return self._find(line, equal=True)

    def edited(self, line: int) -> int | None:
        """Where the line is now, if it was edited where it stood."""
        return self._find(line, equal=False)

    def _find(self, line: int, equal: bool) -> int | None:
        for block in self._blocks:
            if block.start < line <= block.end and block.equal == equal:
                return line - block.start + block.target
        return None


@functools.lru_cache(maxsize=32)
def line_map(old: Source, new: Source) -> LineMap:
    return LineMap(old, new)


def _blocks(old: list[str], new: list[str]) -> Iterator[_Block]:
    # Most edits are in one spot, and difflib is slow, so it gets only what lies between the common ends.
    head = common_length(old, new)
    tail = common_length(old[head:][::-1], new[head:][::-1])
    yield _Block(0, head, 0, True)
    matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, start, end, target, target_end in matcher.get_opcodes():
        if end - start == target_end - target:
            yield _Block(head + start, head + end, head + target, tag == "equal")
    yield _Block(len(old) - tail, len(old), len(new) - tail, True)
