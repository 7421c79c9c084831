"""Checking what was assumed of a library function against the workspace's own programs.

A `forward` is taken to get activations that require grad, and its constructor to keep its defaults. Where a training
script nearby runs the same function and nothing goes wrong, that assumption was the problem, not the code.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace

from inplace_lens.analysis.exploration import Exploration
from inplace_lens.analysis.interpreter.functions import Definition
from inplace_lens.analysis.parsing import Unit
from inplace_lens.analysis.workspace import Workspace, is_package
from inplace_lens.findings import Finding, Kind, Severity

_MOST_FOLDERS, _MOST_PROGRAMS = 4, 12
_LIKELY_PROGRAMS = ("main", "train", "run")


def weigh_against_callers(
    findings: list[Finding], unit: Unit, workspace: Workspace, cancelled: Callable[[], bool] | None
) -> tuple[list[Finding], set[str]]:
    """The findings, with those that a program refutes turned into hints; and the files that this rests on."""
    assumed = [each for each in findings if each.severity is not Severity.HINT and each.operation != "volatile"]
    exercised: dict[tuple[str, int], str] = {}
    confirmed: set[tuple[Kind, object]] = set()
    dependencies: set[str] = set()
    for program in _programs_near(unit, workspace) if assumed else ():
        exploration = Exploration(program, workspace, cancelled)
        exploration.as_program()
        used = exploration.run.importer.dependencies
        if unit.path in used:
            dependencies |= used | {program.path}
            loud = (each for each in exploration.take_findings() if each.severity is not Severity.HINT)
            confirmed.update((each.kind, each.cause and each.cause.place) for each in loud)
            for function, path in exploration.covered.items():
                if path == unit.path:
                    exercised.update(dict.fromkeys(_lines(unit, function), os.path.basename(program.path)))

    def weighed(finding: Finding) -> Finding:
        cause = finding.cause
        if finding not in assumed or cause is None or (finding.kind, cause.place) in confirmed:
            return finding
        # The outermost frame is the function that was tried on its own.
        caller = exercised.get((cause.stack[-1].path, cause.stack[-1].line))
        if caller is None:
            return finding
        note = f"this is only a hint: it does not go wrong as {caller} calls it"
        return replace(finding, severity=Severity.HINT, notes=(*finding.notes, note))

    return [weighed(finding) for finding in findings], dependencies - {unit.path}


def _lines(unit: Unit, function: Definition) -> list[tuple[str, int]]:
    return [(unit.path, line) for line in range(function.lineno, (function.end_lineno or 0) + 1)]


def _programs_near(unit: Unit, workspace: Workspace) -> list[Unit]:
    paths = []
    for folder in workspace.folders_above(unit.path)[:_MOST_FOLDERS]:
        try:
            names = sorted(name for name in os.listdir(folder) if name.endswith(".py"))
        except OSError:
            continue
        likely = [name for name in names if any(word in name for word in _LIKELY_PROGRAMS)]
        paths += [os.path.join(folder, name) for name in (likely if is_package(folder) else names)]
    paths.sort(key=lambda path: not any(word in os.path.basename(path) for word in _LIKELY_PROGRAMS))
    units = (workspace.program(path) for path in paths[:_MOST_PROGRAMS] if path != unit.path)
    return list(filter(None, units))
