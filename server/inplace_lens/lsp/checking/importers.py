"""Which workspace files may import a given one. A helper's bug often shows only in the light of its caller."""

from __future__ import annotations

import heapq
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence

from inplace_lens.findings import UserError
from inplace_lens.lsp.workspace.files import workspace_files
from inplace_lens.lsp.workspace.paths import common_length, real_path
from inplace_lens.sources import read_source

MAX_IMPORTERS = 30
_IMPORT = re.compile(
    r"\n[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]*(\((?:[^()#]|#[^\n]*\n)*\)|(?:\\\r?\n|[^\n#])+)"
)
_NAME = re.compile(r"\w+")


class ImportIndex:
    """Goes by the names in import statements alone. A wrong guess costs one analysis, which resolves them exactly."""

    def __init__(self) -> None:
        self._names: dict[str, tuple[str, ...]] = {}

    def build(self, roots: Sequence[str], give_way: Callable[[], object] = lambda: None) -> None:
        """`give_way` may block: this thread would otherwise take half of Python's time from an analysis."""
        for path in workspace_files(roots):
            give_way()
            self._names[real_path(path)] = _imported_names(path)

    def update(self, paths: Iterable[str]) -> bool:
        """Reads these files again. True if their imports changed."""
        changed = False
        for path in paths:
            names = _imported_names(path)
            changed |= names != self._names.get(path, ())
            self._names[path] = names
        return changed

    def importers(self, targets: Iterable[str]) -> dict[str, list[str]]:
        """For each target its direct and indirect importers, the nearest in the folder tree first."""
        by_name: dict[str, list[str]] = {}
        for path, names in self._names.items():
            for name in names:
                by_name.setdefault(name, []).append(path)
        return {target: _nearest_importers(target, by_name) for target in targets}


def _nearest_importers(target: str, by_name: dict[str, list[str]]) -> list[str]:
    folders = target.split(os.sep)
    queue, seen = [(0, 0, target)], {target}
    found: list[str] = []
    while queue and len(found) <= MAX_IMPORTERS:
        _, steps, path = heapq.heappop(queue)
        found.append(path)
        for importer in by_name.get(_module_name(path), ()):
            if importer not in seen:
                seen.add(importer)
                shared = common_length(folders, importer.split(os.sep))
                heapq.heappush(queue, (-shared, steps + 1, importer))
    return found[1:]


def _module_name(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.basename(folder) if name == "__init__.py" else name.removesuffix(".py")


def _imported_names(path: str) -> tuple[str, ...]:
    try:
        text = read_source(path).text
    except UserError:
        return ()
    names = set()
    for module, imported in _IMPORT.findall(f"\n{text}"):
        names.update(_NAME.findall(f"{module} {imported}"))
        if module and not module.strip("."):
            # `from . import x` may reach a package's __init__.py without naming it.
            names.update(path.split(os.sep)[-1 - len(module) :][:1])
    return tuple(map(sys.intern, sorted(names)))
