"""Hiding IPython's own syntax from the Python parser."""

from __future__ import annotations

import re

_LINE_MAGIC = re.compile(r"^([ \t]*)([%!].*?)(\r?)$", re.MULTILINE)


def mask_magics(cell: str) -> str:
    """The same cell, character for character, with each magic turned into a harmless statement."""
    return _LINE_MAGIC.sub(lambda match: match[1] + "0".ljust(len(match[2])) + match[3], cell)
