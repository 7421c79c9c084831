"""Notices an option of `run` that was put after the script, and so went to a program that has no use for it."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path

from inplace_lens.findings import Launch

# Names as common as `--strict` are left out: an installed library may read those on the script's behalf.
_FILE_OPTIONS = ("report", "html")
_FLAGS = ("thorough",)
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)


def misplaced_option_hint(launch: Launch, arguments: argparse.Namespace, started: float) -> str | None:
    """Call after the run. An option is the program's own if its code has that word, or if it wrote that file."""
    # A script that came through a pipe cannot be read again.
    if launch.program is None or not os.path.isfile(launch.program):
        return None
    for name, value in _long_options(launch.args):
        unused = name in _FLAGS or (name in _FILE_OPTIONS and value and not _was_written(value, started))
        if unused and not getattr(arguments, name) and not _may_know(Path(launch.program), name):
            return f"--{name} went to {launch.program}. If it was meant for inplace-lens, put it before the script."
    return None


def _long_options(words: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            yield name, value if equals else following


def _was_written(path: str, since: float) -> bool:
    # Some file systems keep whole seconds.
    return os.path.exists(path) and os.path.getmtime(path) >= int(since)


def _may_know(script: Path, name: str) -> bool:
    word = re.compile(rf"\b{name}", re.IGNORECASE)
    try:
        return any(word.search(text) for text in _own_code(script))
    except OSError:
        return True


def _own_code(script: Path) -> Iterator[str]:
    """The text of the script, and of the modules and packages beside it that it imports, directly or not."""
    folder, pending, seen = script.resolve().parent, [script], set[str]()
    while pending:
        text = pending.pop().read_text(encoding="utf-8", errors="replace")
        yield text
        for module in set(re.findall(r"\w+", " ".join(_IMPORT.findall(text)))) - seen:
            seen.add(module)
            pending += [*folder.glob(f"{module}.py"), *(folder / module).rglob("*.py")]
