"""Fixes one bug after another until the program is clean, and decides whether the result may be applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from inplace_lens.findings import Finding, UserError
from inplace_lens.fixes.model import Verdict
from inplace_lens.fixes.proof.comparison import compare
from inplace_lens.fixes.proof.diagnosis import Problem, diagnose
from inplace_lens.fixes.proof.judging import Attempt, Judge
from inplace_lens.fixes.proof.printed import printed_mismatch
from inplace_lens.fixes.proof.trials import Interrupted, Program, Trials
from inplace_lens.fixes.suggesting import suggest_fixes

MOST_ROUNDS = 25
# These give the write a tensor of its own, so that its aliases no longer see it.
_UNSHARING = ("out-of-place", "inplace-false", "clone-before-write")


@dataclass(frozen=True)
class Round:
    problem: Problem
    attempts: list[Attempt]
    chosen: Attempt | None = None


@dataclass(frozen=True)
class Repair:
    """No rounds and no obstacle: the program was clean to begin with."""

    rounds: tuple[Round, ...] = ()
    # Why nothing may be applied.
    obstacle: str = ""

    @property
    def result(self) -> Attempt | None:
        return self.rounds[-1].chosen if self.rounds and not self.obstacle else None


class Repairer:
    def __init__(
        self, trials: Trials, progress: Callable[[str], None], predict: Callable[[Program], Sequence[Finding]]
    ) -> None:
        """`predict` gives the analyser's findings, for the writes that a run cannot see."""
        self._trials = trials
        self._progress = progress
        self._predict = predict

    def repair(self, program: Program) -> Repair:
        try:
            self._progress("Running the program")
            run = self._trials.traced(program)
            problem = diagnose(self._trials, program, run, predicted=() if run.error else self._predict(program))
            if problem is None and not run.error:
                return self._check_clean(program)
        except Interrupted as interruption:
            return Repair(obstacle=f"{interruption} before anything was found")
        if problem is None:
            raise UserError(
                f"the program fails with {(run.error or '').rstrip('.')}. That is no autograd error: correct it first."
            )
        return self._solve(problem, MOST_ROUNDS)

    def _check_clean(self, program: Program) -> Repair:
        """A write that neither the tracer nor the analyser saw still shows in the gradients."""
        self._progress("Comparing the gradients with the reference")
        run, reference = self._trials.traced(program, 0), self._trials.reference(program, 0)
        mismatch = compare(run, reference, 0).mismatch
        if not mismatch or reference.error or compare(self._trials.reference(program, 0), reference, 0).mismatch:
            return Repair()
        return Repair(obstacle=f"some write that could not be located changes a saved tensor, as {mismatch}")

    def _solve(self, problem: Problem, rounds_left: int) -> Repair:
        fixes = suggest_fixes(problem.finding, problem.program.load)
        attempts = Judge(self._trials, problem, self._progress).judge_all(fixes)
        undecided = Round(problem, attempts)
        try:
            chosen, obstacle = self._choose(problem, attempts, rounds_left)
        except Interrupted as interruption:
            chosen, obstacle = None, str(interruption)
        if chosen is None:
            return Repair((undecided,), obstacle)
        decided = replace(undecided, chosen=chosen)
        if chosen.uncovered is None:
            return Repair((decided,))
        if rounds_left == 1:
            return Repair((decided,), f"bugs remain after {MOST_ROUNDS} fixes")
        rest = self._solve(chosen.uncovered, rounds_left - 1)
        return replace(rest, rounds=(decided, *rest.rounds))

    def _choose(self, problem: Problem, attempts: list[Attempt], rounds_left: int) -> tuple[Attempt | None, str]:
        if not attempts:
            return None, "there is no automatic fix for this code"
        proven, running, untested = (
            [attempt for attempt in attempts if attempt.fix.verdict is verdict]
            for verdict in (Verdict.PROVEN, Verdict.RUNS, Verdict.UNTESTED)
        )
        if any(attempt.differs and attempt.fix.name in _UNSHARING for attempt in attempts):
            return None, "the write also changes a tensor that is used elsewhere, and only you know if that is meant"
        if proven:
            return min(proven, key=lambda attempt: attempt.uncovered is not None), ""
        if untested:
            return None, untested[0].fix.reason
        if not running:
            return None, "every fix was rejected"
        certain = [attempt for attempt in running if not attempt.fix.guess]
        if not certain:
            return None, "whether a fix is right depends on what the program is meant to learn"
        chosen = min(certain, key=lambda attempt: attempt.uncovered is not None)
        if disagreement := self._disagreement(problem, chosen, running, rounds_left):
            return None, f"the fixes that run do not agree: {disagreement}"
        return chosen, ""

    def _disagreement(self, problem: Problem, chosen: Attempt, running: list[Attempt], rounds_left: int) -> str:
        rivals = [attempt for attempt in running if attempt is not chosen]
        ours = self._finished(chosen, rounds_left).run if rivals else None
        for rival in rivals:
            theirs = self._finished(rival, rounds_left).run
            assert ours is not None and theirs is not None
            # A sum that is detached and not reset has the right gradients and the wrong loss.
            is_peer = not rival.fix.guess
            difference = compare(ours, theirs, problem.failure, only_trained=True, losses=is_peer)
            if mismatch := difference.mismatch or (printed_mismatch(ours, theirs) if is_peer else ""):
                again = self._trials.traced(self._finished(chosen, rounds_left).program, problem.failure)
                if noise := compare(ours, again, problem.failure).mismatch:
                    return f"the program is too non-deterministic to compare, as between two equal runs {noise}"
                if difference.mismatch or printed_mismatch(theirs, ours, again):
                    return mismatch
        return ""

    def _finished(self, attempt: Attempt, rounds_left: int) -> Attempt:
        """Takes the first workable fix for each further bug, so that rivals can be compared as whole programs."""
        for _ in range(rounds_left):
            if (problem := attempt.uncovered) is None:
                break
            self._progress(f"Going on from: {attempt.fix.title}")
            judge = Judge(self._trials, problem, self._progress)
            tried = map(judge.judge, suggest_fixes(problem.finding, problem.program.load))
            workable = next((other for other in tried if other.fix.verdict in (Verdict.PROVEN, Verdict.RUNS)), None)
            if workable is None:
                break
            attempt = workable
        return attempt
