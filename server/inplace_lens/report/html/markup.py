"""Building HTML so that text can never become markup: only `Markup` passes unescaped."""

from __future__ import annotations

import html
import re

from inplace_lens.report.characters import printable

_QUOTED_CODE = re.compile(r"`([^`]+)`")


class Markup(str):
    """Text that is already HTML."""


Child = str | None


def join(*children: Child) -> Markup:
    return Markup("".join(_escaped(child) for child in children if child))


def tag(name: str, classes: str, *children: Child, **attributes: str | int | None) -> Markup:
    """`data_line=3` gives `data-line="3"`; an attribute that is None is left out."""
    pairs = {"class": classes or None, **attributes}.items()
    spelled = "".join(f' {key.replace("_", "-")}="{_escaped(str(value))}"' for key, value in pairs if value is not None)
    return Markup(f"<{name}{spelled}>{join(*children)}</{name}>")


def prose(text: str) -> Markup:
    """A message, with what stands between backticks set as code."""
    parts = _QUOTED_CODE.split(text)
    return join(*(tag("code", "", part) if index % 2 else part for index, part in enumerate(parts)))


def _escaped(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(printable(text))
