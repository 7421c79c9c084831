"""Path patterns as .gitignore spells them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable


def verdict(patterns: tuple[str, ...], root: str, path: str, is_folder: bool = False) -> bool | None:
    """True if the last pattern that matches leaves the path out, False if it is a `!` pattern, else None."""
    prefix = os.path.join(root, "")
    if not patterns or not os.path.normcase(path).startswith(os.path.normcase(prefix)):
        return None
    return _compile(patterns)(path[len(prefix) :].replace(os.sep, "/") + ("/" if is_folder else ""))


def is_valid(pattern: str) -> bool:
    try:
        _compile.__wrapped__((pattern,))
    except ValueError:
        return False
    return True


@functools.lru_cache(maxsize=256)
def _compile(patterns: tuple[str, ...]) -> Callable[[str], bool | None]:
    from pathspec import GitIgnoreSpec  # Slow to import, and a check of named files seldom needs it.

    spec = GitIgnoreSpec.from_lines(patterns)
    return lambda relative: spec.check_file(relative).include
