"""Running the real command in a new process."""

import os
import re
import subprocess
import sys

from tests.support.tracing import PROGRAMS

BROKEN = """\
import torch
y = torch.ones(2, requires_grad=True).exp()
y += 1
y.sum().backward()
"""
COMMAND = (sys.executable, "-m", "inplace_lens")


def inplace_lens(*words, cwd, env=None, stdin=""):
    environment = {**os.environ, **(env or {})}
    command = [*COMMAND, *map(str, words)]
    return subprocess.run(command, cwd=cwd, env=environment, input=stdin, capture_output=True, text=True, timeout=300)


def copy_blind(name, folder):
    """Copy a set-up without its markers. Returns its path and the lines that were marked as the write."""
    source = next((PROGRAMS / "setups").glob(f"*{name}_*.py"))
    text = source.read_text()
    (folder / source.name).write_text(re.sub(r"  # (SAVE|WRITE|CONFIG)", "", text))
    return folder / source.name, [number for number, line in enumerate(text.splitlines(), 1) if "# WRITE" in line]
