"""File URIs and paths. Inside the server a file has one name, its real path, however a client or a run spells it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote, urlsplit

WINDOWS = os.name == "nt"
_DRIVE = re.compile(r"/?([A-Za-z]):")


def uri_to_path(uri: str, windows: bool = WINDOWS) -> str | None:
    """None for anything but a `file:` URI."""
    if not uri.lower().startswith("file:"):
        return None
    parts = urlsplit(uri)
    path = unquote(parts.path, errors="surrogateescape")
    if parts.netloc not in ("", "localhost"):
        path = f"//{unquote(parts.netloc)}{path}"
    if not windows:
        return path
    if drive := _DRIVE.match(path):
        path = f"{drive[1].upper()}:{path[drive.end() :] or '/'}"
    return path.replace("/", "\\")


def path_to_uri(path: str, windows: bool = WINDOWS) -> str:
    """Spelled as VS Code does, with a lower-case drive letter and its colon escaped."""
    if windows:
        path = path.replace("\\", "/")
        if drive := _DRIVE.match(path):
            path = f"/{drive[1].lower()}:{path[drive.end() :]}"
    escaped = quote(path, errors="surrogateescape")
    return f"file:{escaped}" if windows and path.startswith("//") else f"file://{escaped}"


def real_path(path: str) -> str:
    """Follows links and, on Windows, restores the case. A name such as `<string>` stays as it is."""
    return os.path.realpath(path) if os.path.isabs(path) and "\0" not in path else path


def path_parts(path: str) -> list[str]:
    """The names in a path that may come from another operating system."""
    return [part for part in re.split(r"[\\/]", path) if part]


def common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """How many leading items two sequences share."""
    differences = (index for index, (left, right) in enumerate(zip(first, second, strict=False)) if left != right)
    return next(differences, min(len(first), len(second)))


def is_within(path: str, folder: str) -> bool:
    return os.path.join(os.path.normcase(path), "").startswith(os.path.join(os.path.normcase(folder), ""))


class Folders:
    """The workspace's root folders."""

    def __init__(self, uris: Iterable[str] = ()) -> None:
        self.uris: dict[str, str] = {}
        self.change(uris, ())

    @property
    def roots(self) -> list[str]:
        return list(self.uris)

    def change(self, added: Iterable[str], removed: Iterable[str]) -> None:
        gone = {uri_to_path(uri) for uri in removed}
        kept = {root: uri for root, uri in self.uris.items() if uri_to_path(uri) not in gone}
        self.uris = kept | {real_path(path): uri for uri in added if (path := uri_to_path(uri))}

    def root_of(self, path: str) -> str | None:
        """The innermost root that holds the path."""
        return max((root for root in self.uris if is_within(path, root)), key=len, default=None)

    def uri_of(self, path: str) -> str:
        """Goes through the folder as the client named it, or the editor would open a linked file a second time."""
        root = self.root_of(path)
        if root is None:
            return path_to_uri(path)
        return path_to_uri(os.path.join(uri_to_path(self.uris[root]) or root, os.path.relpath(path, root)))
