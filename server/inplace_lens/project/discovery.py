"""Which files belong to the user's project."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from inplace_lens.findings import UserError
from inplace_lens.project import patterns
from inplace_lens.project.configuration import configuration_for

SUFFIXES = (".py", ".pyw", ".ipynb")
_NEVER_ENTERED = frozenset({"__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"})
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_INSTALLED = re.compile(r"[/\\](?:(?:site|dist)-packages|lib(?:64)?[/\\]python3\.\d+t?)(?:[/\\]|$)", re.IGNORECASE)


class _IgnoreFile(NamedTuple):
    folder: str
    patterns: tuple[str, ...]


def is_installed(path: str) -> bool:
    """Whether the file is part of an installed package or of the standard library, of any interpreter."""
    return _INSTALLED.search(path) is not None


def discover_files(paths: Iterable[str], problem: Callable[[str], None] | None = None) -> list[str]:
    return list(iter_files(paths, problem))


def iter_files(paths: Iterable[str], problem: Callable[[str], None] | None = None) -> Iterator[str]:
    """The Python files and notebooks in `paths`, absolute, each once and in a stable order.

    What is named is taken even if git ignores it; `exclude` always holds, since pre-commit names every file.
    A path that is missing or cannot be listed goes to `problem`, or else raises UserError.
    """
    seen = set()
    for given in paths:
        path = os.path.abspath(given)
        if os.path.isdir(path):
            files: Iterable[str] = _walk(path, _ignore_files_above(path), problem or _refuse)
        elif os.path.lexists(path):
            files = [] if configuration_for(path).excludes(path) else [path]
        else:
            (problem or _refuse)(f"{given}: there is no such file or folder.")
            continue
        for file in files:
            if (real := os.path.normcase(os.path.realpath(file))) not in seen:
                seen.add(real)
                yield file


def _refuse(message: str) -> None:
    raise UserError(message)


def _walk(top: str, inherited: list[_IgnoreFile], problem: Callable[[str], None]) -> Iterator[str]:
    pending = [(top, inherited)]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            problem(f"cannot list {folder}: {error.strerror}.")
            continue
        names = {entry.name for entry in entries}
        if folder != top and names.intersection(_ENVIRONMENT_MARKERS):
            continue
        if ".gitignore" in names:
            ignores = [*ignores, _read_ignore_file(folder, ".gitignore")]
        configuration = configuration_for(os.path.join(folder, "_"))
        folders = []
        for entry in entries:
            # Links to folders are not followed: they can loop, and usually lead to data.
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = entry.name not in _NEVER_ENTERED if is_folder else entry.name.lower().endswith(SUFFIXES)
            if not wanted or entry.name.startswith("."):
                continue
            if _is_ignored(ignores, entry.path, is_folder) or configuration.excludes(entry.path, is_folder):
                continue
            if is_folder:
                folders.append((entry.path, ignores))
            else:
                yield entry.path
        pending.extend(reversed(folders))


def _ignore_files_above(top: str) -> list[_IgnoreFile]:
    """Those of the repository around `top`, outermost first; none if they ignore `top` itself."""
    folders = [top]
    while not os.path.exists(os.path.join(folders[0], ".git")):
        if (parent := os.path.dirname(folders[0])) == folders[0]:
            return []
        folders.insert(0, parent)
    ignores = [_read_ignore_file(folders[0], os.path.join(".git", "info", "exclude"))]
    ignores += [_read_ignore_file(folder, ".gitignore") for folder in folders[:-1]]
    return [] if _is_ignored(ignores, top, is_folder=True) else ignores


def _read_ignore_file(folder: str, name: str) -> _IgnoreFile:
    try:
        with open(os.path.join(folder, name), encoding="utf-8-sig", errors="surrogateescape") as file:
            return _IgnoreFile(folder, _usable_patterns(file.read()))
    except OSError:
        return _IgnoreFile(folder, ())


@functools.lru_cache(maxsize=64)
def _usable_patterns(text: str) -> tuple[str, ...]:
    """Git passes over a malformed pattern in silence."""
    return tuple(line for line in text.splitlines() if line and not line.startswith("#") and patterns.is_valid(line))


def _is_ignored(ignores: list[_IgnoreFile], path: str, is_folder: bool) -> bool:
    verdicts = (patterns.verdict(ignore.patterns, ignore.folder, path, is_folder) for ignore in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)
