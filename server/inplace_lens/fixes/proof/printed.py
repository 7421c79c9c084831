"""Whether two runs printed the same numbers. A metric can change though every gradient stays."""

from __future__ import annotations

import math
import re
from itertools import zip_longest

from inplace_lens.fixes.proof.recording import Run

_NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?(?![\w.])|\bnan\b|\binf\b")
_TIMING = re.compile(r"time|elapsed|\beta\b|took|/s\b|s/it|\d ?(s|ms|secs?|seconds|[MG]i?B)\b|\d:\d\d", re.I)
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-4, 1e-6


def printed_mismatch(run: Run, expected: Run, repeat: Run | None = None) -> str:
    """The first number that is printed differently. Those that also differ in `repeat` are timings or the like."""
    runs = (run, expected, repeat or expected)
    is_cut_short = any(one.numbers.stopped for one in runs)
    # Ranks that were stopped may each have got to a different point.
    if run.error or expected.error or (is_cut_short and _has_ranks(expected)):
        return ""
    got, wanted, steady = printed = [_numbers_printed(one) for one in runs]
    if is_cut_short:
        common = min(map(len, printed))
        got, wanted, steady = got[:common], wanted[:common], steady[:common]
    if len(steady) != len(wanted):
        return ""
    for number, target, again in zip_longest(got, wanted, steady, fillvalue="nothing"):
        if target == again and not _reads_the_same(number, target):
            return f"it prints {number} for {target}"
    return ""


def _numbers_printed(run: Run) -> list[str]:
    output = run.output.rpartition("\n")[0] if run.numbers.stopped else run.output
    lines = [line for line in output.splitlines() if not _TIMING.search(line)]
    if _has_ranks(run):
        # They share one stream, and reach it in any order.
        lines.sort(key=lambda line: (_NUMBER.sub("", line), _NUMBER.findall(line)))
    return [number for line in lines for number in _NUMBER.findall(line)]


def _has_ranks(run: Run) -> bool:
    return len({process for process, _ in run.numbers.losses}) > 1


def _reads_the_same(one: str, other: str) -> bool:
    if one == other or "nothing" in (one, other):
        return one == other
    # Rounding can tip the last digit that is shown.
    decimals = len(other.partition(".")[2]) if "e" not in other else 0
    last_digit = 1.5 * 10.0**-decimals if decimals else 0.0
    tolerance = max(last_digit, _ABSOLUTE_TOLERANCE)
    return math.isclose(float(one), float(other), rel_tol=_RELATIVE_TOLERANCE, abs_tol=tolerance)
