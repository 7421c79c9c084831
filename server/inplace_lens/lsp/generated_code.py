"""A bytecode cache for the methods that attrs generates. Compiling those of lsprotocol is a third of our start-up."""

from __future__ import annotations

import contextlib
import marshal
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType
from typing import Any

from inplace_lens.findings.files import write_atomically

# Beside this module's own bytecode, and like it named for the release of Python.
CACHE = Path(cache_from_source(__file__)).with_suffix(".marshal")
Compiled = dict[tuple[Any, ...], CodeType]


@contextlib.contextmanager
def cached_attrs_code(cache: Path = CACHE) -> Iterator[None]:
    """Entries are keyed by their whole source, so none can go stale."""
    known, used = _load(cache), Compiled()

    def compile_once(*arguments: Any, **options: Any) -> Any:
        if options:
            return compile(*arguments, **options)
        code = used[arguments] = known.get(arguments) or compile(*arguments)
        return code

    # A global of that name shadows the builtin in that one module.
    names = vars(import_module("attr._make"))
    names["compile"] = compile_once
    try:
        yield
    finally:
        del names["compile"]
    if used.keys() != known.keys() and not sys.dont_write_bytecode:
        with contextlib.suppress(OSError, ValueError):
            write_atomically(cache, marshal.dumps(used))


def _load(cache: Path) -> Compiled:
    try:
        return dict(marshal.loads(cache.read_bytes()))
    except (OSError, EOFError, ValueError, TypeError):
        return {}
