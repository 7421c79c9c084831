"""Paths as the program spells them and as the editor does. Either may be on Windows, whatever this machine is."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

from inplace_lens.findings import Finding, Report
from inplace_lens.findings.codec import decode, encode

T = TypeVar("T", Finding, Report)
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:|\\\\")


def pure_path(path: str) -> PurePath:
    """Windows paths compare without regard to case or slashes: editors write `c:` where Python writes `C:`."""
    return PureWindowsPath(path) if _WINDOWS_ROOT.match(path) else PurePosixPath(path)


@dataclass(frozen=True)
class PathMappings:
    # Pairs of the editor's root and the program's root. The first that fits is used, as in debugpy.
    roots: tuple[tuple[str, str], ...] = ()
    # What the program's root "." stands for.
    cwd: str = "."

    def to_editor(self, path: str) -> str:
        remote = pure_path(path)
        for editor_root, program_root in self.roots:
            root = pure_path(self.cwd if program_root == "." else program_root)
            if type(root) is type(remote) and root.parts and remote.is_relative_to(root):
                return str(pure_path(editor_root).joinpath(*remote.relative_to(root).parts))
        return path

    def finding(self, finding: Finding) -> Finding:
        # A replay goes back to the program, so it keeps the program's spelling.
        return replace(self._mapped(finding), replay=finding.replay)

    def report(self, report: Report) -> Report:
        sources = {self.to_editor(path): digest for path, digest in report.sources.items()}
        return replace(self._mapped(report), sources=sources)

    def _mapped(self, value: T) -> T:
        return decode(type(value), self._walk(encode(value)), "report") if self.roots else value

    def _walk(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self._walk(item) for item in data]
        if isinstance(data, dict):
            return {key: self.to_editor(item) if key == "path" else self._walk(item) for key, item in data.items()}
        return data
