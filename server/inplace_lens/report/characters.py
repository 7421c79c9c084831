"""Text as a terminal shows it: harmless, and measured in cells. Standard library only."""

from __future__ import annotations

import unicodedata

TAB = "    "
# These reorder what follows them, so a line could look like different code.
_DIRECTION_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str, encoding: str = "utf-8") -> str:
    """The text on one line, with escapes for control codes and for what `encoding` cannot hold."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(_printable_character(character, encoding) for character in text)


def width_of(text: str) -> int:
    """How many cells printable text takes."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _printable_character(character: str, encoding: str) -> str:
    if character == "\t":
        return TAB
    if character == "\n":
        return " "
    if character in _DIRECTION_CONTROLS or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp"):
        return character.encode("unicode_escape").decode()
    try:
        return character.encode(encoding, "backslashreplace").decode(encoding)
    except (LookupError, UnicodeError):
        return character.encode("ascii", "backslashreplace").decode()


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
