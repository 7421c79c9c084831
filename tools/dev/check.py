"""Installs everything, then runs the linters, the type checkers, the import boundaries and all tests."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev import environments
from tools.dev.editor import editor_variables, playwright
from tools.dev.environments import node_program, venv_program
from tools.dev.jobs import Job, run_jobs
from tools.dev.shell import BUILD, ROOT, MissingToolError, exit_with

RESULTS = BUILD / "test-results"
# Started first, so that the cores finish together.
SLOWEST = ("editor", "fixes", "dap", "tracer", "tracer-torch-2.4", "cli", "analysis")


def static_jobs() -> list[Job]:
    return [
        Job("ruff-check", [venv_program("ruff"), "check"]),
        Job("ruff-format", [venv_program("ruff"), "format", "--check"]),
        Job("mypy", [venv_program("mypy")]),
        Job("import-linter", [venv_program("lint-imports"), "--no-cache", "--no-logo"]),
        Job("tsc", [node_program("tsc")]),
        Job("biome", [node_program("biome"), "ci", "--error-on-warnings", "--colors=off"]),
    ]


def pytest_job(name: str, python: Path, tests: Path, **variables: str) -> Job:
    results = RESULTS / f"{name}.xml"
    return Job(name, [python, "-m", "pytest", "-q", "-ra", f"--junitxml={results}", tests], variables, results)


def playwright_job(name: str, **variables: str) -> Job:
    results = RESULTS / f"{name}.xml"
    variables["PLAYWRIGHT_JUNIT_OUTPUT_FILE"] = str(results)
    return Job(name, playwright(name, "--reporter=list,junit"), variables, results)


def test_jobs() -> list[Job]:
    """One job for each entry of tests/ that holds Python tests, so that a new folder needs no registering."""
    tests = ROOT / "tests"
    entries = {file.relative_to(tests).parts[0] for file in tests.rglob("test_*.py")} - {"programs"}
    jobs = [pytest_job(Path(entry).stem, venv_program("python"), tests / entry) for entry in sorted(entries)]
    return [*jobs, playwright_job("extension")]


def oldest_torch_job() -> Job:
    python = environments.oldest_torch_python()
    return pytest_job("tracer-torch-2.4", python, ROOT / "tests" / "tracer", PYTHONPATH=str(ROOT / "server"))


def editor_job() -> Job:
    return playwright_job("editor", **editor_variables())


def install(wanted: Callable[[str], bool]) -> tuple[list[Job], list[str]]:
    """The jobs that can run, and for each of the others how to get what it lacks."""
    makers = {"tracer-torch-2.4": oldest_torch_job, "editor": editor_job}
    jobs, missing = [], []

    def install_basics() -> None:
        environments.development_python()
        environments.node_packages()

    with ThreadPoolExecutor() as pool:
        basics = pool.submit(install_basics)
        for name in filter(wanted, makers):
            if name == "editor":
                basics.result()
            try:
                jobs.append(makers[name]())
            except MissingToolError as error:
                if os.environ.get("CI") == "true":
                    raise
                missing.append(f"NOT RUN: {name}. {error}")
        basics.result()
    return [job for job in (*static_jobs(), *test_jobs()) if wanted(job.name)] + jobs, missing


def main() -> int:
    parser = argparse.ArgumentParser(prog="npm test --", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="run only these, such as mypy, analysis or editor")
    names = parser.parse_args().jobs
    known = [*(job.name for job in (*static_jobs(), *test_jobs())), "tracer-torch-2.4", "editor"]
    if unknown := set(names) - set(known):
        parser.error(f"there is no job {', '.join(sorted(unknown))}. The jobs are: {', '.join(known)}.")

    jobs, missing = install(lambda name: not names or name in names)
    jobs.sort(key=lambda job: SLOWEST.index(job.name) if job.name in SLOWEST else len(SLOWEST))
    print(f"Running {', '.join(job.name for job in jobs)}.", flush=True)
    outcomes = run_jobs(jobs)

    print("", *missing, *(f"FAILED: {outcome.job.name}" for outcome in outcomes if outcome.failed), sep="\n")
    passed, failed, skipped = (
        sum(getattr(outcome, count) for outcome in outcomes) for count in ("passed", "failed", "skipped")
    )
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
