"""`check` on one core against pyflakes on the same tree, and its growth with the size of a file.

    python tools/benchmarks/check_speed.py [--rounds N] [FOLDER]

FOLDER is the installed transformers by default. All times are the CPU time of a fresh process, start-up included,
and the best of the rounds. Exit code 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import importlib.util
import resource
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from inplace_lens.project import discover_files

MOST_TIMES_PYFLAKES = 4.0
# Ten times the lines would take exactly ten times as long; the rest is room for noise.
MOST_GROWTH = 15.0
USUAL_LINES = 2_000
CHECK = (sys.executable, "-m", "inplace_lens", "check", "--jobs", "1", "--format", "concise")
PYFLAKES = (sys.executable, "-m", "pyflakes")

HEADER = "import torch\nfrom torch import nn\nx = torch.ones(4, 8, requires_grad=True)\n"
# The two ways in which a file grows: more definitions, or a longer script on one graph.
SHAPES = {
    "classes": """
class Block{n}(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, x, steps=3):
        for _ in range(steps):
            out = self.body(self.norm(x))
            out += x
            x = torch.tanh(out)
        return x
""",
    "script": """
layer{n} = nn.Linear(8, 8)
hidden{n} = layer{n}(x)
hidden{n} += 1
x = torch.tanh(hidden{n})
""",
}


def cpu_seconds(command: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Both tools exit with 1 for findings. A file that was given up on would flatter the time.
    if done.returncode not in (0, 1) or "Traceback" in done.stderr or "No module named" in done.stderr:
        sys.exit(f"{' '.join(command[:4])} failed:\n{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def best_times(commands: Sequence[Sequence[str]], rounds: int) -> list[float]:
    """The rounds are interleaved, so that a busy moment does not fall on one command alone."""
    times = [[cpu_seconds(command) for command in commands] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def against_pyflakes(folder: str, rounds: int) -> bool:
    files = [path for path in discover_files([folder]) if path.endswith(".py")]
    lines = sum(Path(path).read_bytes().count(b"\n") for path in files)
    ours, theirs = best_times([[*CHECK, folder], [*PYFLAKES, *files]], rounds)
    print(f"{Path(folder).name}: {len(files):,} files, {lines:,} lines")
    print(f"  check {ours:.2f} s, pyflakes {theirs:.2f} s: {ours / theirs:.2f} times (at most {MOST_TIMES_PYFLAKES:g})")
    return ours / theirs <= MOST_TIMES_PYFLAKES


def grows_linearly(shape: str, rounds: int) -> bool:
    block = SHAPES[shape]
    usual = USUAL_LINES // block.count("\n")
    with tempfile.TemporaryDirectory() as scratch:
        commands = []
        # One block stands for start-up, which is taken off the other two.
        for blocks in (1, usual, 10 * usual):
            path = Path(scratch, f"model_{blocks}.py")
            path.write_text(HEADER + "".join(block.format(n=n) for n in range(blocks)) + "x.sum().backward()\n")
            commands.append([*CHECK, str(path)])
        start_up, small, large = best_times(commands, rounds)
    growth = (large - start_up) / max(small - start_up, 1e-3)
    print(f"{shape}: start-up {start_up:.2f} s, {USUAL_LINES:,} lines {small:.2f} s, ten times that {large:.2f} s")
    print(f"  after start-up: {growth:.1f} times as long (at most {MOST_GROWTH:g})")
    return growth <= MOST_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--rounds", type=int, default=1, help="for the tree; the small files always get five")
    arguments = parser.parse_args()
    folder = arguments.folder
    if folder is None:
        spec = importlib.util.find_spec("transformers")
        if spec is None or spec.origin is None:
            parser.error("transformers is not installed; name a folder to check")
        folder = str(Path(spec.origin).parent)
    results = [against_pyflakes(folder, arguments.rounds), *(grows_linearly(shape, 5) for shape in SHAPES)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
