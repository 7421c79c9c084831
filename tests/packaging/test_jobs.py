"""`npm test` is only as honest as the count of its jobs."""

import sys
from pathlib import Path

import pytest

from tools.dev import check, environments
from tools.dev.jobs import Job, run_jobs
from tools.dev.shell import MissingToolError

MIXED = """
import pytest
def test_passes(): pass
def test_fails(): assert False
def test_skips(): pytest.skip()
"""


@pytest.mark.parametrize(
    ("tests", "counts"),
    [(MIXED, (1, 1, 1)), ("", (0, 1, 0)), ("import os\ndef test_crashes(): os._exit(0)", (0, 1, 0))],
    ids=["mixed", "empty", "crashed"],
)
def test_counts_a_test_runner(tests, counts, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "RESULTS", tmp_path)
    (tmp_path / "test_inner.py").write_text(tests)
    job = check.pytest_job("inner", Path(sys.executable), tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    [outcome] = run_jobs([job])
    assert (outcome.passed, outcome.failed, outcome.skipped) == counts


@pytest.mark.parametrize(("status", "counts"), [(0, (1, 0)), (3, (0, 1))])
def test_counts_a_linter_as_one_test(status, counts):
    [outcome] = run_jobs([Job("linter", [sys.executable, "-c", f"raise SystemExit({status})"])])
    assert (outcome.passed, outcome.failed) == counts


def test_a_missing_tool_is_explained_to_a_developer_and_fails_ci(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(environments, "CACHE", tmp_path)
    monkeypatch.setattr(environments, "development_python", lambda: None)
    monkeypatch.setattr(environments, "node_packages", lambda: None)
    monkeypatch.delenv("CHROMIUM", raising=False)

    monkeypatch.delenv("CI", raising=False)
    jobs, missing = check.install(lambda name: True)
    assert "editor" not in [job.name for job in jobs]
    assert "micromamba" in missing[0]
    assert "apt-get install chromium" in missing[1]

    monkeypatch.setenv("CI", "true")
    with pytest.raises(MissingToolError):
        check.install(lambda name: True)
