"""Whole programs: `fix` reaches the numbers of the intended program, or declines. It never reaches others."""

import functools
import json
from dataclasses import replace

import pytest

from inplace_lens.fixes import Verdict
from inplace_lens.fixes.proof import Program, Repairer
from inplace_lens.sources import read_source
from tests.fixes.programs import PROGRAMS, broken, intended

CASES = sorted(path.parent for path in (PROGRAMS / "cases").glob("*/case.toml"))
# These need a new loss and a new method.
BEYOND_QUICK_FIXES = {"binned-coordinates", "clipped-critic"}


def repair(trials):
    return Repairer(trials, lambda _: None, lambda _: ()).repair(Program(functools.cache(read_source)))


def result_of(run):
    assert run.is_complete, run.error
    return json.loads(run.output.splitlines()[-1].removeprefix("RESULT "))


def like(numbers):
    return pytest.approx(numbers, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gets_the_numbers_of_an_accepted_fix(case, trials_in):
    outcome = repair(trials_in(case))
    if case.name in BEYOND_QUICK_FIXES:
        assert outcome.obstacle and outcome.result is None
        return
    assert outcome.result is not None, outcome.obstacle

    def accepted():
        for folder in sorted(case.glob("fixed*")):
            texts = {str(case / path.relative_to(folder)): read_source(str(path)) for path in folder.rglob("*.py")}
            yield result_of(trials_in(case).traced(Program(read_source, texts)))

    assert any(result_of(outcome.result.run) == like(numbers) for numbers in accepted())
    if case.name == "rollout-buffer-gru":
        first = outcome.rounds[0].attempts[0].fix
        assert (first.title, first.verdict) == (
            "Clone the read on line 49: `states[:, :, t - 1].clone()`",
            Verdict.PROVEN,
        )


@pytest.mark.parametrize("path", sorted((PROGRAMS / "fixes/repaired").glob("*.py")), ids=lambda path: path.stem)
def test_a_program_is_repaired_as_intended(path, trials_in, tmp_path):
    script = tmp_path / "main.py"
    script.write_text(broken(path.read_text()))
    outcome = repair(trials_in(tmp_path))
    assert outcome.result is not None, outcome.obstacle
    texts = {str(script): replace(read_source(str(script)), text=intended(path.read_text()))}
    assert result_of(outcome.result.run) == like(result_of(trials_in(tmp_path).traced(Program(read_source, texts))))


@pytest.mark.parametrize("path", sorted((PROGRAMS / "fixes/declined").glob("*.py")), ids=lambda path: path.stem)
def test_a_program_with_two_readings_is_declined(path, trials_in, tmp_path):
    (tmp_path / "main.py").write_text(broken(path.read_text()))
    outcome = repair(trials_in(tmp_path))
    assert outcome.rounds and outcome.obstacle and outcome.result is None
