"""Gives each fix for one finding its verdict."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from inplace_lens.findings import Kind
from inplace_lens.fixes.model import Fix, Intent, Verdict
from inplace_lens.fixes.proof.aftermath import Aftermath, is_same_trouble
from inplace_lens.fixes.proof.comparison import Difference, compare, first_loss_mismatch, only_fills_in
from inplace_lens.fixes.proof.coverage import idle_parameter, lost_gradient
from inplace_lens.fixes.proof.diagnosis import Problem, diagnose
from inplace_lens.fixes.proof.printed import printed_mismatch
from inplace_lens.fixes.proof.recording import Run
from inplace_lens.fixes.proof.trials import Interrupted, Program, Trials
from inplace_lens.fixes.proof.witness import witness_for

# Cloning the saved tensors cures these. A freed graph can at least be compared with one that is kept.
_WITH_REFERENCE = (Kind.SAVED_OVERWRITTEN, Kind.STALE_GRAPH, Kind.UNTRACKED_WRITE)
# No fix for these can cut a parameter off.
_CUTS_NOTHING = (Kind.VIEW_WRITE, Kind.OVERLAPPING_WRITE)


@dataclass(frozen=True)
class Attempt:
    """A fix with its verdict, and the program that it leads to."""

    fix: Fix
    program: Program
    run: Run | None = None
    # The next bug, which the fix uncovered.
    uncovered: Problem | None = None
    # It runs, and was rejected only because its numbers are not those of the program as written.
    differs: bool = False


class Judge:
    def __init__(self, trials: Trials, problem: Problem, progress: Callable[[str], None]) -> None:
        self._trials = trials
        self._problem = problem
        self._finding = problem.finding
        self._failure = problem.failure
        self._progress = progress
        self._retains = problem.finding.kind is Kind.FREED_GRAPH

    def judge_all(self, fixes: Sequence[Fix]) -> list[Attempt]:
        """In the order given. What could not be tried in time stays untested."""
        attempts = []
        for number, fix in enumerate(fixes, 1):
            try:
                self._progress(f"Trying fix {number} of {len(fixes)}: {fix.title}")
                attempts.append(self.judge(fix))
            except Interrupted as interruption:
                attempts.append(_ruled(Attempt(fix, self._problem.program), Verdict.UNTESTED, str(interruption)))
        return [self._against_rivals(attempt, attempts) for attempt in attempts]

    def judge(self, fix: Fix) -> Attempt:
        program = self._problem.program.with_fix(fix)
        run = self._trials.traced(program, self._failure)
        attempt = Attempt(fix, program, run)
        if unloaded := [path for path in run.unloaded if path in fix.digests]:
            reason = f"the program does not load {os.path.basename(unloaded[0])} by a way that a trial can redirect"
            return _ruled(attempt, Verdict.UNTESTED, reason)
        aftermath = Aftermath(self._finding, self._problem.program, program)
        if any(finding.error and aftermath.remains(finding) for finding in run.findings):
            return _ruled(attempt, Verdict.REJECTED, "the error remains")
        uncovered = diagnose(self._trials, program, run, self._failure)
        if uncovered is not None and aftermath.remains(uncovered.finding):
            difference = compare(run, self._reference or run, self._failure)
            reason = f"the write still reaches the saved tensor: {difference.mismatch or 'the gradients are wrong'}"
            return _ruled(attempt, Verdict.REJECTED, reason, difference)
        if uncovered is not None and aftermath.is_introduced(uncovered.finding):
            return _ruled(attempt, Verdict.REJECTED, f"it leads to another error ({uncovered.finding.kind.value})")
        if uncovered is None and run.error and (self._reference is None or self._reference.error != run.error):
            return _ruled(attempt, Verdict.REJECTED, f"the program then fails with {run.error}")
        if uncovered is not None and self._reference is not None:
            # The reference's own cloning masks the other bugs, so that this fix is judged by itself.
            run = self._trials.reference(program, self._failure, self._retains)
            kind = uncovered.finding.kind
            if run.error and run.numbers.passes <= self._failure and not is_same_trouble(kind, self._finding.kind):
                return _ruled(attempt, Verdict.REJECTED, f"it leads to another error ({kind.value})")
        return self._by_numbers(replace(attempt, run=run, uncovered=uncovered), run)

    def _by_numbers(self, attempt: Attempt, run: Run) -> Attempt:
        reference, fix = self._reference, attempt.fix
        if reference is None:
            return self._without_reference(attempt, run)
        difference = compare(run, reference, self._failure, only_trained=fix.intent is not Intent.KEEPS)
        if not difference.mismatch:
            return self._when_equal(attempt, run, reference, difference)
        if noise := compare(self._repeated_reference, reference, self._failure).mismatch:
            reason = f"the program is too non-deterministic to compare: between two equal runs, {noise}"
            return _ruled(attempt, Verdict.UNTESTED, reason)
        assert difference.mismatch_at is not None
        if fix.intent in (Intent.KEEPS, Intent.REARRANGES):
            return _ruled(replace(attempt, differs=True), Verdict.REJECTED, difference.mismatch, difference)
        if fix.intent is Intent.FORGETS and difference.mismatch_at < self._failure:
            reason = f"it changes steps that had no error: {difference.mismatch}"
            return _ruled(attempt, Verdict.REJECTED, reason, difference)
        if lost := lost_gradient(run.numbers, reference.numbers, self._failure):
            return _when_lost(attempt, lost, difference)
        attempt = replace(attempt, fix=replace(fix, guess=self._is_guess(fix, run, reference, difference.mismatch_at)))
        return _ruled(
            attempt, Verdict.RUNS, "the error is gone, and the gradients change as the title says", difference
        )

    def _is_guess(self, fix: Fix, run: Run, reference: Run, first_change: int) -> bool:
        """The numbers can settle a doubt, or raise one."""
        steps = [event.backward for event in run.numbers.updates.values()]
        if fix.intent is Intent.CUTS and first_change > self._failure and self._failure in steps:
            # The failing step is as it would have been: the cut only stops gradients from leaking into later ones.
            return False
        if fix.intent is Intent.FORGETS and steps and first_change <= min(steps):
            # No step came between the two passes, so one graph over both may be what was meant.
            return True
        if fix.intent is Intent.COMPLETES and only_fills_in(run.numbers, reference.numbers, self._failure):
            # The step had nothing for these parameters, so no two losses are mixed that were meant to stay apart.
            return False
        return fix.guess

    def _when_equal(self, attempt: Attempt, run: Run, reference: Run, difference: Difference) -> Attempt:
        passes = min(run.numbers.passes, reference.numbers.passes)
        if passes <= self._failure or not run.numbers.losses:
            return _ruled(attempt, Verdict.UNTESTED, "the run has no backward pass to compare")
        if run.numbers.has_gaps:
            return _ruled(attempt, Verdict.UNTESTED, "the values of some gradients cannot be read")
        if printed_mismatch(run, reference) and (printed := printed_mismatch(run, reference, self._repeated_reference)):
            changed = replace(attempt, fix=replace(attempt.fix, guess=True), differs=True)
            return _ruled(changed, Verdict.RUNS, f"the gradients are the reference's, but {printed}", difference)
        attempt = replace(attempt, fix=replace(attempt.fix, guess=False))
        same = f"same loss and gradients as the reference, up to backward pass {passes}"
        if self._retains:
            return _ruled(attempt, Verdict.RUNS, "same gradients as if the graph had not been freed", difference)
        if reference.error and reference.error != run.error:
            return _ruled(attempt, Verdict.RUNS, f"{same}, where the reference fails", difference)
        if self._keeps_data_write(attempt.program):
            return _ruled(attempt, Verdict.RUNS, f"{same}, but the write through `.data` stays", difference)
        if self._finding.retained and self._finding.kind is Kind.STALE_GRAPH and _adds_clone(attempt.fix):
            changed = replace(attempt, fix=replace(attempt.fix, guess=True))
            return _ruled(changed, Verdict.RUNS, f"{same}, but the copy keeps an old graph alive", difference)
        if (branch := attempt.fix.depends_on_branch) and not run.is_complete:
            unsure = replace(attempt, fix=replace(attempt.fix, guess=True))
            reason = f"{same}, but they may differ later, when the branch on {branch} is taken"
            return _ruled(unsure, Verdict.RUNS, reason, difference)
        return _ruled(attempt, Verdict.PROVEN, same, difference)

    def _without_reference(self, attempt: Attempt, run: Run) -> Attempt:
        if run.is_complete and run.numbers.passes <= self._failure and not self._fails_again:
            reason = "the error is now gone without the fix too: the program may resume from what a run has saved"
            return _ruled(attempt, Verdict.UNTESTED, reason)
        if self._witness is not None and (mismatch := first_loss_mismatch(run, self._witness, self._failure)):
            reason = f"it does not compute what the code says: {mismatch}"
            return _ruled(replace(attempt, differs=True), Verdict.REJECTED, reason)
        if self._finding.kind not in _CUTS_NOTHING and (idle := idle_parameter(run.numbers)):
            attempt = replace(attempt, fix=replace(attempt.fix, guess=True))
            return _ruled(attempt, Verdict.RUNS, f"the error is gone, but {idle}")
        extent = (
            "" if run.is_complete or run.error else f" up to backward pass {run.numbers.passes}, where the trial ends"
        )
        return _ruled(
            attempt, Verdict.RUNS, f"the error is gone{extent}; the original has no gradients to compare with"
        )

    def _against_rivals(self, attempt: Attempt, attempts: list[Attempt]) -> Attempt:
        """The other fixes show which errors can be avoided, and which tensors can get a gradient."""
        if attempt.fix.verdict is not Verdict.RUNS or attempt.run is None:
            return attempt
        clean = [other for other in attempts if other.fix.verdict is Verdict.RUNS and other.uncovered is None]
        next_kind = attempt.uncovered.finding.kind if attempt.uncovered else None
        if (
            next_kind
            and not is_same_trouble(next_kind, self._finding.kind)
            and any(not other.fix.guess for other in clean)
        ):
            return _ruled(attempt, Verdict.REJECTED, f"it leads to another error ({next_kind.value})")
        rivals = [other for other in attempts if other.fix.verdict is Verdict.RUNS]
        if self._reference is not None:
            # The reference has shown the rest, but its own steps lack the gradients that came too late.
            rivals = [other for other in rivals if other.fix.intent is Intent.COMPLETES and not other.fix.guess]
        for rival in (other.run for other in rivals if other.run):
            if lost := lost_gradient(attempt.run.numbers, rival.numbers, self._failure):
                return _when_lost(attempt, lost, None)
        return attempt

    def _keeps_data_write(self, fixed: Program) -> bool:
        cause = self._finding.cause
        if cause is None or self._finding.via != "data":
            return False
        line = self._problem.program.load(cause.path).lines[cause.line - 1].strip()
        return ".data" in line and line in (other.strip() for other in fixed.load(cause.path).lines)

    @cached_property
    def _reference(self) -> Run | None:
        """None where it fails just as the program does."""
        if self._finding.kind not in _WITH_REFERENCE and not self._retains:
            return None
        run = self._trials.reference(self._problem.program, self._failure, self._retains)
        return run if run.numbers.passes > self._failure else None

    @cached_property
    def _repeated_reference(self) -> Run:
        return self._trials.reference(self._problem.program, self._failure, self._retains)

    @cached_property
    def _fails_again(self) -> bool:
        return bool(self._trials.traced(self._problem.program, self._failure).findings)

    @cached_property
    def _witness(self) -> Run | None:
        witness = witness_for(self._finding, self._problem.program)
        return self._trials.reference(witness, self._failure) if witness else None


def _when_lost(attempt: Attempt, lost: str, difference: Difference | None) -> Attempt:
    # Truncating history rightly takes the later gradients from a learned initial state.
    if attempt.fix.intent is Intent.FORGETS:
        doubtful = replace(attempt, fix=replace(attempt.fix, guess=True))
        return _ruled(doubtful, Verdict.RUNS, f"the error is gone, but {lost}", difference)
    return _ruled(attempt, Verdict.REJECTED, lost, difference)


def _adds_clone(fix: Fix) -> bool:
    return any("clone(" in edit.text for edit in fix.edits)


def _ruled(attempt: Attempt, verdict: Verdict, reason: str, difference: Difference | None = None) -> Attempt:
    if attempt.uncovered is not None and verdict in (Verdict.PROVEN, Verdict.RUNS):
        reason = f"{reason}; another bug remains ({attempt.uncovered.finding.kind.value})"
    largest = difference.largest_gradient if difference else attempt.fix.gradient_difference
    return replace(attempt, fix=replace(attempt.fix, verdict=verdict, reason=reason, gradient_difference=largest))
