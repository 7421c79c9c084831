"""Picks from a run the bug to work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inplace_lens.findings import Finding, Kind, Severity
from inplace_lens.fixes.proof.comparison import compare
from inplace_lens.fixes.proof.recording import Run
from inplace_lens.fixes.proof.trials import Program, Trials


@dataclass(frozen=True)
class Problem:
    program: Program
    finding: Finding
    # The backward pass, from 0, during or before which it shows.
    failure: int


def diagnose(
    trials: Trials, program: Program, run: Run, failure: int | None = None, predicted: Sequence[Finding] = ()
) -> Problem | None:
    """None for a clean run. `failure` is what the run was started with, and `predicted` comes from the analyser."""
    findings = [finding for finding in run.findings if finding.severity is not Severity.HINT]
    found_at = run.numbers.found_at or [0]
    for finding in findings:
        if finding.error:
            return Problem(program, finding, run.numbers.passes if run.error else found_at[0])
    for finding in findings:
        if finding.kind is not Kind.UNTRACKED_WRITE:
            return Problem(program, finding, found_at[0])
    suspects = [*findings, *(finding for finding in predicted if finding.kind is Kind.UNTRACKED_WRITE)]
    if not suspects:
        return None
    # A silent write is a bug only where it changes a gradient.
    if failure is None:
        failure = found_at[0]
        run = trials.traced(program, failure)
    difference = compare(run, trials.reference(program, failure), failure)
    return Problem(program, suspects[0], min(found_at[0], run.numbers.passes)) if difference.mismatch else None
