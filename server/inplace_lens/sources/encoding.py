"""Bytes to text and back, as Python decodes source, and also UTF-16 as Windows tools save it."""

from __future__ import annotations

import codecs
import re
import tokenize

from inplace_lens.sources.source import SourceError

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_WIDE_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
_LINE_END = re.compile(rb"\r\n|\r|\n")


def decode(path: str, content: bytes) -> tuple[str, str]:
    """The text without its byte order mark, and the encoding that `encode` needs to give the same bytes."""
    encoding = next((name for name, mark in _WIDE_MARKS.items() if content.startswith(mark)), None)
    if encoding is not None:
        content = content[len(_WIDE_MARKS[encoding]) :]
    elif b"\0" in content:
        raise _binary_file(path)
    else:
        encoding = _declared_encoding(path, content)
    try:
        text = content.decode(encoding)
    except LookupError:
        raise SourceError(f"{path}: its coding line names {encoding!r}, which is not a text encoding.") from None
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise SourceError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8, or name its encoding in a first line such as `# coding: cp1252`."
        ) from None
    except UnicodeError as error:
        raise SourceError(f"{path} cannot be read as {encoding}: {error}.") from None
    if "\0" in text:
        raise _binary_file(path)
    return text, encoding


def encode(path: str, text: str, encoding: str) -> bytes:
    try:
        return _WIDE_MARKS.get(encoding, b"") + text.encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise SourceError(f"cannot write {path}: its encoding, {encoding}, has no {character!a}.") from None


def _binary_file(path: str) -> SourceError:
    return SourceError(f"{path} is a binary file, not Python source: it holds null bytes.")


def _declared_encoding(path: str, content: bytes) -> str:
    if content.startswith(codecs.BOM_UTF8):
        # The mark outranks a coding line that was left behind when an editor saved the file again.
        return "utf-8-sig"
    # tokenize would refuse an accent in these two lines before it saw which encoding they declare.
    lines = (line.decode("ascii", "ignore").encode() + b"\n" for line in _LINE_END.split(content, maxsplit=2)[:2])
    try:
        return tokenize.detect_encoding(lines.__next__)[0]
    except SyntaxError as error:
        raise SourceError(f"{path}: its coding line cannot be used ({error.msg}).") from None
