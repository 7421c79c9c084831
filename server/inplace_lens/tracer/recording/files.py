"""Which files are the user's own, and what they held when the program ran them."""

from __future__ import annotations

import linecache
import os
import site
import sys
import sysconfig
import tokenize

import torch

PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
TORCH = os.path.dirname(os.path.abspath(torch.__file__)) + os.sep
_LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages", "debugpy", "pydevd", "transformers_modules"})
_TYPED_IN = ("<stdin>", "<python-input", "<ipython-input")

_texts: dict[str, str | None] = {}
# The files so far judged not to be the user's. The walks of the stack ask here first, since a plain set is faster.
library_files: set[str] = set()


def _library_roots() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    roots = [paths["stdlib"], paths["platstdlib"], paths["scripts"], os.path.join(site.getuserbase(), "bin")]
    roots += [PACKAGE, TORCH]
    return tuple(os.path.join(os.path.normcase(os.path.realpath(root)), "") for root in roots)


class _UserFiles(dict[str, bool]):
    """From `co_filename` to whether the user wrote it. A dict, because it is asked for every frame."""

    roots = _library_roots()

    def __missing__(self, filename: str) -> bool:
        self[filename] = verdict = self._judge(filename)
        if verdict:
            # Read now: the user may edit the file long before the job fails.
            text_of(filename)
        else:
            library_files.add(filename)
        return verdict

    def _judge(self, filename: str) -> bool:
        if filename.startswith("<"):
            return filename.startswith(_TYPED_IN) or (filename == "<string>" and sys.argv[:1] == ["-c"])
        path = os.path.normcase(os.path.realpath(filename))
        folders = path.split(os.sep)[:-1]
        return not (
            path.startswith(self.roots)
            or _LIBRARY_FOLDERS.intersection(folders)
            or any(folder.startswith("torchinductor_") for folder in folders)
        )


is_user_file = _UserFiles()


def is_tracer_file(filename: str) -> bool:
    return filename.startswith(PACKAGE)


def forget_texts() -> None:
    """Between a notebook's cells the user may edit a module and reload it."""
    _texts.clear()


def text_of(filename: str) -> str | None:
    if filename not in _texts:
        try:
            with tokenize.open(filename) as file:
                _texts[filename] = file.read()
        except (OSError, SyntaxError, ValueError):
            # Notebook cells exist only there.
            _texts[filename] = "".join(linecache.getlines(filename)) or None
    return _texts[filename]
