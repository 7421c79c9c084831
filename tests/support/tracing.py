"""Running a program in this process under the tracer, which saves importing torch for each one."""

import contextlib
import io
import os
import re
import runpy
import sys
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch

import inplace_lens

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
PRELUDE = "import torch, copy; from torch import nn; import torch.nn.functional as F; torch.manual_seed(0)\n"
ROLES = ("cause", "saved", "origin", "backward", "retained", "made")


@dataclass
class Outcome:
    findings: list
    error: BaseException | None
    output: str
    notices: tuple = ()

    @property
    def loud(self):
        return [finding for finding in self.findings if finding.severity.value != "hint"]


def run_file(path, traced=True, thorough=False):
    folder, output, error = str(Path(path).parent), io.StringIO(), None
    block = inplace_lens.trace(thorough=thorough, quiet=True) if traced else contextlib.nullcontext()
    loaded = set(sys.modules)
    sys.path.insert(0, folder)
    try:
        with contextlib.redirect_stdout(output), warnings.catch_warnings(), torch.enable_grad(), block as trace:
            warnings.simplefilter("ignore")
            try:
                runpy.run_path(str(path), run_name="__main__")
            except Exception as raised:
                error = raised
    finally:
        sys.path.remove(folder)
        for name in set(sys.modules) - loaded:
            module = sys.modules[name]
            places = [vars(module).get("__file__"), *(vars(module).get("__path__") or ())] if module else []
            if any(str(place).startswith(folder + os.sep) for place in places):
                del sys.modules[name]
    if not traced:
        return Outcome([], error, output.getvalue())
    return Outcome(trace.findings, error, output.getvalue(), trace.report().notices)


def run_text(folder, text, **options):
    """The tracer reads each path once, so each program gets a new one."""
    path = folder / f"program{len(list(folder.glob('program*.py')))}.py"
    path.write_text(PRELUDE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    outcome = run_file(path, **options)
    assert outcome.notices == ()
    return outcome


def marked_lines(text):
    """{role: line} from comments such as `# cause saved`."""
    lines = (PRELUDE + textwrap.dedent(text).lstrip("\n")).splitlines()
    comments = [(number, re.search(r"  # ([a-z ]+)$", line)) for number, line in enumerate(lines, 1)]
    return {role: number for number, found in comments if found for role in found[1].split() if role in ROLES}


def expect(folder, kind, text, **options):
    """Run the program, and require its first finding to have this kind and the roles that its comments mark."""
    outcome = run_text(folder, text, **options)
    assert outcome.findings, f"no finding; the program raised {outcome.error!r}"
    finding, marked = outcome.findings[0], marked_lines(text)
    lines = {role: getattr(finding, role) and getattr(finding, role).line for role in {"cause", *marked}}
    assert (finding.kind.value, lines) == (kind, {"cause": None, **marked}), finding
    return finding


def expect_quiet(folder, text, **options):
    outcome = run_text(folder, text, **options)
    assert (outcome.error, outcome.findings) == (None, [])
