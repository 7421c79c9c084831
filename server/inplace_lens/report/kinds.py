"""The page about each kind of finding: one text for `explain`, the editor's link and the docs."""

from __future__ import annotations

from pathlib import Path

from inplace_lens.findings import Kind

_PAGES = Path(__file__).with_name("pages")


def kind_page_path(kind: Kind | str) -> Path:
    return _PAGES / f"{Kind(kind).value}.md"


def kind_page(kind: Kind | str) -> str:
    """The page as Markdown."""
    return kind_page_path(kind).read_text(encoding="utf-8")


def kind_summary(kind: Kind | str) -> str:
    """The paragraph under the page's title, on one line."""
    return " ".join(kind_page(kind).split("\n\n")[1].split())


def kind_headline(kind: Kind | str) -> str:
    """The page's first sentence."""
    return kind_summary(kind).split(". ")[0].removesuffix(".") + "."
