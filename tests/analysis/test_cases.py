"""The whole programs in tests/programs: each bug is found at its line, and no fixed program has an alarm."""

import re
from pathlib import Path

import pytest

from inplace_lens.analysis import Analyzer, merge_findings
from inplace_lens.findings import Severity
from inplace_lens.sources import read_source

try:
    import tomllib
except ModuleNotFoundError:
    import tomli as tomllib

PROGRAMS = Path(__file__).parents[1] / "programs"
CASES = sorted(path.parent for path in PROGRAMS.glob("cases/*/case.toml"))
FIXED = [overlay for case in CASES for overlay in sorted(case.glob("fixed*"))]


def alarms(case, overlay=None):
    def load(path):
        replacement = overlay and overlay / Path(path).relative_to(case)
        source = read_source(str(replacement) if replacement and replacement.exists() else path)
        return type(source)(path, source.text)

    analyzer = Analyzer([str(case)], load)
    paths = [path for path in case.rglob("*.py") if not path.relative_to(case).parts[0].startswith("fixed")]
    findings = merge_findings(each for path in paths for each in analyzer.analyze(str(path)).findings)
    return [each for each in findings if each.severity is not Severity.HINT]


def place(case, location):
    return f"{Path(location.path).relative_to(case).as_posix()}:{location.line}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_bug_is_found_and_nothing_else(case):
    truth = tomllib.loads((case / "case.toml").read_text())
    found = alarms(case)
    assert found
    for finding in found:
        assert finding.kind.value in (truth["kind"], truth.get("also"))
        assert place(case, finding.cause) in truth["cause"]
    if truth["saved"]:
        assert place(case, found[0].saved) in truth["saved"]


@pytest.mark.parametrize("overlay", FIXED, ids=lambda overlay: f"{overlay.parent.name}-{overlay.name}")
def test_a_fixed_program_has_no_alarm(overlay):
    assert alarms(overlay.parent, overlay) == []


@pytest.mark.parametrize("path", sorted(PROGRAMS.glob("setups/*.py")), ids=lambda path: path.stem)
def test_no_wrong_line_in_a_real_set_up(path):
    findings = Analyzer().analyze(str(path)).findings
    blamed = [each.cause.source for each in findings if each.severity is not Severity.HINT]
    assert [line for line in blamed if not re.search("# WRITE", line)] == []
