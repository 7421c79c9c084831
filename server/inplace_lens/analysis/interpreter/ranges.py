"""`range`, and how many of its rounds are worth following one by one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inplace_lens.analysis.interpreter.values import Unknown, Value, Visit

if TYPE_CHECKING:
    from inplace_lens.analysis.interpreter.run import Run

# A program's loop is followed to its end if that takes no more than this many steps.
_WHOLE_LOOP_STEPS = 2000
# Any other is followed for this many steps or rounds, but at least twice.
ROUND_STEPS, MOST_ROUNDS = 400, 12


class Range(Value):
    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start, self.step = start, step
        known = all(isinstance(each, int) and abs(each) < 2**60 for each in (start, stop, step)) and step != 0
        self.numbers = range(start, stop, step) if known else None

    def each(self, run: Run, visit: Visit) -> bool:
        if self.numbers is None:
            known = isinstance(self.start, int) and isinstance(self.step, int)
            first = self.start if isinstance(self.start, int) else Unknown(kind=int)
            if visit(first):
                visit(self.start + self.step if known else Unknown(kind=int))
            return False
        numbers, start = self.numbers, run.budget.used
        for done, number in enumerate(numbers):
            if done >= 2 and not _affordable(run, done, len(numbers), run.budget.used - start):
                if run.as_script:
                    _visit_the_rest(numbers[done:], visit)
                return False
            if not visit(number):
                return False
        return True

    def length(self, run: Run) -> Any:
        return Unknown(kind=int) if self.numbers is None else len(self.numbers)

    def item(self, run: Run, index: Any) -> Any:
        return Unknown(kind=None if isinstance(index, slice) else int)


def _affordable(run: Run, done: int, total: int, spent: int) -> bool:
    if not run.as_script:
        return total == 3 and spent <= ROUND_STEPS
    return (spent + done) * total <= _WHOLE_LOOP_STEPS * done or (done < MOST_ROUNDS and spent <= ROUND_STEPS)


def _visit_the_rest(rest: range, visit: Visit) -> None:
    """One round stands for all but the last, and reaches the code for "every hundredth step". The last is real."""
    if len(rest) > 1:
        middle = Unknown(kind=int)
        middle.at_least, middle.at_most = sorted((rest[0], rest[-2]))
        if not visit(middle):
            return
    visit(rest[-1])
