"""A finding laid over the source: the syntax at each point of its story."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from inplace_lens.findings import Finding, Location
from inplace_lens.fixes.syntax.document import Document, Placed, Point, document_of
from inplace_lens.fixes.syntax.flow import feeding, siblings, used
from inplace_lens.fixes.syntax.writes import WriteSite, find_write
from inplace_lens.sources import Loader, SourceError

_INSTALLED = ("site-packages", "dist-packages")


@dataclass(frozen=True)
class Site:
    """One location in its document."""

    document: Document
    # What the location may mean, likeliest first.
    nodes: tuple[Placed, ...]

    @property
    def statement(self) -> ast.stmt:
        return self.document.statement(self.nodes[0])

    @property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]


@dataclass(frozen=True)
class Meeting:
    """Two statements of one block."""

    document: Document
    first: ast.stmt
    second: ast.stmt
    # The statement in `second` that leads on to the location; `second` itself unless that is a compound one.
    inner: ast.stmt

    @property
    def between(self) -> list[ast.stmt]:
        block = self.document.block(self.first)
        return block[block.index(self.first) + 1 : block.index(self.second)]

    @property
    def first_feeds_second(self) -> bool:
        return self.first in feeding([self.first, *self.between], used(self.second))


class Scene:
    def __init__(self, finding: Finding, load: Loader) -> None:
        self.finding = finding
        self._load = load
        self._documents: dict[str, Document | None] = {}

    def site(self, point: Point | None) -> Site | None:
        """None where there is nothing to edit: no such file, an installed package, or text that has changed."""
        document = self._document(point.path) if point else None
        if point is None or document is None or _has_changed(document, point):
            return None
        nodes = document.nodes_at(point)
        return Site(document, tuple(nodes)) if nodes else None

    def trail(self, location: Location | None) -> list[Site]:
        """The location, then each call in the user's code that led to it."""
        if location is None or (first := self.site(location)) is None:
            return []
        sites = [first]
        for frame in location.stack:
            site = None if frame.library else self.site(frame)
            if site is not None and all(site.statement is not known.statement for known in sites):
                sites.append(site)
        return sites

    def meetings(self, first: Location | None, second: Location | None) -> Iterator[Meeting]:
        """Each block in which one statement leads to `first` and a later one to `second`, innermost first."""
        for one, other in product(self.trail(first), self.trail(second)):
            if one.document is other.document and (pair := siblings(one.document, one.statement, other.statement)):
                yield Meeting(one.document, *pair, other.statement)

    @cached_property
    def backward(self) -> Site | None:
        return self.site(self.finding.backward)

    @cached_property
    def cause(self) -> Site | None:
        return self.site(self.finding.cause)

    @cached_property
    def origin(self) -> Site | None:
        return self.site(self.finding.origin)

    @cached_property
    def write(self) -> WriteSite | None:
        """The write that the cause stands for, where the source spells it out."""
        cause = self.cause
        if cause is None:
            return None
        # An earlier write that left the version alone must get the copy too, or a fix would only silence the error.
        for write in self.finding.writes if self.finding.observed else ():
            site = self.site(write.location) if write.from_version is None else None
            if site and site.document is cause.document and siblings(site.document, site.statement, cause.statement):
                return find_write(site.document, site.nodes, write.operation)
        return find_write(cause.document, cause.nodes, self.finding.operation)

    @property
    def updates_parameter(self) -> bool:
        tensor = self.finding.tensor
        return self.finding.operation == "optimizer.step" or (tensor is not None and tensor.parameter)

    @property
    def dodges_check(self) -> bool:
        """The write goes through `.data`, so a fix that leaves it in place cures nothing."""
        return self.finding.via == "data" or (self.write is not None and self.write.data is not None)

    def _document(self, path: str) -> Document | None:
        if path not in self._documents:
            try:
                installed = any(part in _INSTALLED for part in path.replace("\\", "/").split("/"))
                self._documents[path] = None if installed else document_of(self._load(path))
            except SourceError:
                self._documents[path] = None
        return self._documents[path]


def _has_changed(document: Document, point: Point) -> bool:
    if not isinstance(point, Location) or not point.source:
        return False
    line = document.source.line_of(point)
    now = "".join(document.source.lines[line - 1 : line])
    return now.partition("#")[0].split() != point.source.splitlines()[0].partition("#")[0].split()
