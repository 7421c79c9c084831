"""Loops. They go round with real counters while that is cheap, and at least twice: that is what carries a graph."""

from __future__ import annotations

import ast
from typing import Any

from inplace_lens.analysis.interpreter.containers import Dictionary, Sequence
from inplace_lens.analysis.interpreter.expressions import assign, evaluate
from inplace_lens.analysis.interpreter.heap import Mark
from inplace_lens.analysis.interpreter.ranges import MOST_ROUNDS, ROUND_STEPS, Range
from inplace_lens.analysis.interpreter.run import Loop, Run
from inplace_lens.analysis.interpreter.values import NUMBERS, Unknown, each_of


class _Rounds:
    def __init__(self, run: Run, statement: ast.For | ast.AsyncFor | ast.While) -> None:
        self.run = run
        self.statement = statement
        self.loop = Loop()
        self.frame = run.frame
        self.guard = run.guard
        self.alive = True
        self.last_start: Mark | None = None

    def once(self) -> bool:
        run, frame, loop = self.run, self.frame, self.loop
        self.last_start = run.heap.mark()
        outer, frame.loop = frame.loop, loop
        try:
            self.alive = run.execute(self.statement.body)
        finally:
            frame.loop = outer
        if loop.continues:
            run.converge([*loop.continues, run.end()] if self.alive else loop.continues)
            loop.continues, self.alive = [], True
        return self.alive

    def widen(self) -> None:
        """Rounds were skipped: what the last one changed is no longer known exactly."""
        heap = self.run.heap
        for holder, key, before in heap.changes_since(self.last_start) if self.last_start else ():
            now: Any = holder.fields.get(key)
            if isinstance(holder, Sequence):
                if key == "items" and len(before) != len(holder.items):
                    heap.put(holder, "open", True)
            elif type(now) in (int, float) and isinstance(before, NUMBERS) and before != now:
                widened = Unknown(kind=type(now))
                if now > before:
                    widened.at_least = now
                heap.put(holder, key, widened)
            elif isinstance(holder, Dictionary) and not isinstance(before, (Unknown, type(now))):
                holder.open = True

    def finish(self, complete: bool) -> bool:
        run = self.run
        if self.alive and not complete:
            run.loops_cut_short += 1
            self.widen()
        if self.alive:
            self.alive = run.execute(self.statement.orelse)
        if self.loop.breaks:
            run.converge([*self.loop.breaks, run.end()] if self.alive else self.loop.breaks)
            return True
        return self.alive


def execute_for(run: Run, statement: ast.For | ast.AsyncFor) -> bool:
    iterable = evaluate(run, statement.iter)
    rounds = _Rounds(run, statement)

    def visit(item: Any) -> bool:
        if isinstance(iterable, Range) and isinstance(item, Unknown):
            rounds.widen()
        assign(run, statement.target, item)
        if rounds.once():
            run.node = statement.iter
        return rounds.alive

    run.node = statement.iter
    return rounds.finish(each_of(run, iterable, visit))


def execute_while(run: Run, statement: ast.While) -> bool:
    rounds, start = _Rounds(run, statement), run.budget.used
    for done in range(MOST_ROUNDS):
        outcome = run.test(evaluate(run, statement.test))
        if outcome is False:
            return rounds.finish(complete=True)
        cheap = outcome is True and run.as_script and run.budget.used - start <= ROUND_STEPS
        if (done >= 2 and not cheap) or not rounds.once():
            break
    return rounds.finish(complete=False)
