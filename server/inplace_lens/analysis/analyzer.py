from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inplace_lens.findings import Finding
from inplace_lens.sources import Loader, SourceError, read_source


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...]
    dependencies: frozenset[str]


class Analyzer:
    def __init__(self, roots: Sequence[str] = (), load: Loader = read_source) -> None:
        self._load = load

    def analyze(self, path: str, cancelled: Callable[[], bool] | None = None) -> Analysis:
        try:
            ast.parse(self._load(path).code)
        except SyntaxError as error:
            raise SourceError(f"{path}:{error.lineno}: {error.msg}") from None
        return Analysis((), frozenset())

    def forget(self, path: str) -> None:
        pass
