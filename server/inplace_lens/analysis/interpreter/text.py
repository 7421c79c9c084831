"""Text is worked out while it is short: names of layers, keys and options decide what a program builds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.containers import Sequence
from inplace_lens.analysis.interpreter.values import LONGEST_TEXT, Call, Unknown

if TYPE_CHECKING:
    from inplace_lens.analysis.interpreter.run import Run

_PURE_METHODS = frozenset((
    "lower", "upper", "capitalize", "title", "strip", "lstrip", "rstrip", "startswith", "endswith", "find", "replace",
    "split", "rsplit", "partition", "rpartition", "removeprefix", "removesuffix", "join", "format", "isdigit",
))  # fmt: skip


def call_text_method(run: Run, text: str, name: str, call: Call) -> Any:
    args = [each.items if type(each) is Sequence and not each.open else each for each in call.args]
    plain = all(isinstance(part, (str, int)) for each in args for part in (each if type(each) is tuple else [each]))
    # A format specification can ask for a width of any size.
    if name in _PURE_METHODS and plain and not call.kwargs and not (name == "format" and ":" in text):
        try:
            result = getattr(text[: LONGEST_TEXT + 1], name)(*args)
        except (TypeError, ValueError, LookupError, AttributeError):
            return Unknown()
        if len(text) <= LONGEST_TEXT and len(str(result)) <= 2 * LONGEST_TEXT:
            return Sequence(run, result) if isinstance(result, (list, tuple)) else result
    return Unknown(kind=str if name in ("format", "join") else None)
