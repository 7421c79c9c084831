"""On seeded random programs, every edit is well formed and local, and a safe one keeps values and gradients."""

import ast

import pytest
import torch

from inplace_lens.analysis import Analyzer
from inplace_lens.fixes import apply_edits, suggest_fixes
from inplace_lens.sources import Source
from tests.analysis.random_programs import random_program, run_program

PATH = "/project/main.py"
SEEDS = range(600)


def offered(text):
    source = Source(PATH, text)
    for finding in Analyzer(load=lambda _: source).analyze(PATH).findings:
        for fix in suggest_fixes(finding, lambda _: source):
            yield source, fix, apply_edits(fix, lambda _: source)[PATH]


def as_reference(text):
    """Runs with each tensor cloned when it is saved and when it is unpacked."""
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach().clone(), torch.clone):
        return run_program(text)


def test_every_edit_parses_and_leaves_all_other_bytes_alone():
    count = 0
    for seed in SEEDS[:300]:
        lines = [f"{line}  # é {number}\r\n" for number, line in enumerate(random_program(seed).splitlines())]
        for before, fix, after in offered("".join(lines)):
            ast.parse(after.text)
            touched = {line for edit in fix.edits for line in range(edit.line, edit.end_line + 1)}
            remaining = iter(after.lines)
            assert all(line in remaining for n, line in enumerate(before.lines, 1) if n not in touched), (seed, fix)
            assert len(touched) <= 4, (seed, fix)
            assert all(line.endswith("\r\n") for line in after.lines), (seed, fix)
            assert after.text.count("# é") >= len(lines), (seed, fix)
            count += 1
    assert count > 200


@pytest.mark.filterwarnings("ignore")
def test_every_safe_fix_keeps_each_value_and_the_gradient():
    compared = cured = 0
    for seed in SEEDS:
        text = random_program(seed)
        safe = [(fix, after.text) for _, fix, after in offered(text) if fix.safe]
        if not safe or (reference := as_reference(text)).error:
            continue
        for fix, edited in safe:
            plain = run_program(edited)
            # Where another bug remains, the reference's cloning masks it.
            outcome = as_reference(edited) if plain.error else plain
            assert outcome.error is None, (seed, fix)
            for name, value in reference.variables.items():
                if torch.is_tensor(value):
                    torch.testing.assert_close(
                        outcome.variables[name].data, value.data, equal_nan=True, msg=f"{seed} {fix}"
                    )
            gradients = outcome.variables["w"].grad, reference.variables["w"].grad
            torch.testing.assert_close(*gradients, equal_nan=True, msg=f"{seed} {fix}")
            compared += 1
            cured += plain.error is None
    assert compared > 100 and cured > compared / 2
