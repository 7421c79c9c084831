"""On random programs, the tracer's line is the one found by reading versions after each statement."""

import re
import warnings

import torch

from inplace_lens.tracer.internals import CAN_PEEK
from tests.analysis.random_programs import random_program, run_program
from tests.support.tracing import run_file

SEEDS = range(1000)
REFUSED = {"leaf-write", "view-write", "overlapping-write"}


def versions_after_each_line(text):
    """The untraced outcome, and {line: {variable: version}}."""
    history = {}

    def note(line, variables):
        history[line] = {name: value._version for name, value in variables.items() if isinstance(value, torch.Tensor)}

    return run_program(text, note), history


def lines_that_could_be_guilty(error, history):
    """Where a tensor whose last version is the one that torch complains of left the version it expected."""
    last, expected = map(int, re.search(r"is at version (\d+); expected version (\d+)", str(error)).groups())
    final = history[max(history)]
    return {
        min(
            line
            for line, versions in history.items()
            if versions.get(name, -1) > expected and name in history[line - 1]
        )
        for name in final
        if final[name] == last and any(v.get(name) is not None and v[name] <= expected for v in history.values())
    }


def test_the_tracer_agrees_with_the_versions(tmp_path):
    warnings.simplefilter("ignore")
    counts = {"clean": 0, "stale": 0, "unambiguous": 0, "refused": 0}
    for seed in SEEDS:
        text = random_program(seed)
        plain, history = versions_after_each_line(text)
        path = tmp_path / f"seed{seed}.py"
        path.write_text(text)
        traced = run_file(path)
        assert (str(traced.error), traced.notices) == (str(plain.error), ()), text
        if plain.error is None:
            counts["clean"] += 1
            assert traced.findings == [], text
            continue
        first = traced.findings[0]
        if "modified by an inplace operation" in str(plain.error):
            guilty = lines_that_could_be_guilty(plain.error, history)
            counts["stale"] += 1
            counts["unambiguous"] += len(guilty) == 1
            if first.cause is None and not CAN_PEEK:
                assert any(first.between[0].line <= line <= first.between[1].line for line in guilty), text
            else:
                assert first.cause.line in guilty, text
        elif first.kind.value in REFUSED and first.backward is None:
            counts["refused"] += 1
            assert first.cause.line == plain.line, text
        elif first.kind.value in REFUSED:
            # torch noticed later, so the blamed line, or one in the bracket, must have moved a version.
            ends = (
                [first.cause.line] * 2 if first.cause else [end.line for end in first.between or ()] or [6, plain.line]
            )
            lines = range(ends[0], min(ends[1], max(history)) + 1)
            assert any(history[n][name] != old for n in lines for name, old in history[n - 1].items()), text
    assert min(counts.values()) >= 50, counts
