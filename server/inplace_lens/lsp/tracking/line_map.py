"""Where the lines of one text are in another.

Comparing texts, rather than following edits, treats typing, undo, a formatter and `git checkout` all alike.
"""

from __future__ import annotations

import difflib
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from inplace_lens.lsp.workspace.paths import common_length
from inplace_lens.sources import Source

_HEADER = re.compile(r"\s*(?:class|def|async def)\b")


@dataclass(frozen=True)
class _Block:
    """Lines `start` to `end` of the old text (from 0, the end exclusive) and as many from `target` in the new."""

    start: int
    end: int
    target: int
    equal: bool


class LineMap:
    def __init__(self, old: Source, new: Source) -> None:
        self._old, self._new = ([line.rstrip() for line in source.lines] for source in (old, new))
        self._blocks = list(_align(self._old, self._new, 0, 0))

    def unchanged(self, line: int) -> int | None:
        """Where the line is now, if it reads as it did."""
        return self._find(line, equal=True)

    def edited(self, line: int) -> int | None:
        """Where the line is now, if it was edited where it stood."""
        return self._find(line, equal=False)

    def is_twin(self, line: int, target: int) -> bool:
        """Whether `target` only reads like the line, and stands in another function or class."""
        text = self._old[line - 1]
        if self._old.count(text) == 1:
            return False
        before, after = _headers(self._old, line), _headers(self._new, target)
        others = [(header, after[indent]) for indent, header in before.items() if after.get(indent, header) != header]
        # It may be the same one under a new name, provided that no copy of the line has come or gone.
        renamed = not any(old in self._new or new in self._old for old, new in others)
        return bool(others) and not (renamed and self._old.count(text) == self._new.count(text))

    def _find(self, line: int, equal: bool) -> int | None:
        for block in self._blocks:
            if block.start < line <= block.end and block.equal == equal:
                return line - block.start + block.target
        return None


@functools.lru_cache(maxsize=32)
def line_map(old: Source, new: Source) -> LineMap:
    return LineMap(old, new)


def _align(old: list[str], new: list[str], start: int, target: int) -> Iterator[_Block]:
    """Model code repeats itself, and difflib alone would pair one block with another's copy. So unique lines lead."""
    head = common_length(old, new)
    tail = common_length(old[head:][::-1], new[head:][::-1])
    yield _Block(start, start + head, target, True)
    yield _Block(start + len(old) - tail, start + len(old), target + len(new) - tail, True)
    old, new, start, target = old[head : len(old) - tail], new[head : len(new) - tail], start + head, target + head
    if not old or not new:
        return
    if anchors := _anchors(old, new):
        # Each piece begins with its anchor, which the common head then takes.
        cuts = [(0, 0), *anchors, (len(old), len(new))]
        for (left, right), (left_end, right_end) in itertools.pairwise(cuts):
            if left_end - left == right_end - right == 1:
                yield _Block(start + left, start + left_end, target + right, old[left] == new[right])
            else:
                yield from _align(old[left:left_end], new[right:right_end], start + left, target + right)
        return
    for tag, left, left_end, right, right_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if left_end - left == right_end - right:
            yield _Block(start + left, start + left_end, target + right, tag == "equal")


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places, in order, of lines that occur once in each text."""
    in_old, in_new = Counter(old), Counter(new)
    left, right = (
        {text: index for index, text in enumerate(lines) if in_old[text] == in_new[text] == 1} for lines in (old, new)
    )
    texts = list(left)
    runs = difflib.SequenceMatcher(None, texts, list(right)).get_matching_blocks()
    return [(left[text], right[text]) for run in runs for text in texts[run.a : run.a + run.size]]


def _headers(lines: list[str], line: int) -> dict[int, str]:
    """The `def` and `class` lines around a line, by their indentation."""
    headers, depth = {}, _indent(lines[line - 1])
    for text in reversed(lines[: line - 1]):
        if _HEADER.match(text) and _indent(text) < depth:
            depth = _indent(text)
            headers[depth] = text
    return headers


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
