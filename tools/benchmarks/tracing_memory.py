"""Memory growth from step 10,000 to step 100,000 under the tracer, and the blame for a bug in the last step.

python -m tools.benchmarks.tracing_memory    (Linux: it reads /proc)
"""

from __future__ import annotations

import inspect
import resource
import sys
from pathlib import Path

import torch
from torch import nn

import inplace_lens

FIRST_READING, LAST_STEP = 10_000, 100_000
LIMIT_MB = 5


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> int:
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True), nn.Linear(8, 8), nn.Tanh())
    optimizer, inputs = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(4, 8)
    average, readings = torch.zeros(8, 8), []
    with inplace_lens.trace(quiet=True) as trace:
        # A graph that stays alive from the start is the hard case: every later write could matter to it.
        kept = model(inputs).sum()
        for step in range(1, LAST_STEP + 1):
            output = model(inputs.normal_())
            if step in (FIRST_READING, LAST_STEP):
                readings.append(resident_megabytes())
            if step == LAST_STEP:
                _, guilty_line = output.mul_(2), inspect.getframeinfo(sys._getframe()).lineno
            optimizer.zero_grad()
            try:
                output.square().mean().backward()
            except RuntimeError:
                break
            optimizer.step()
            average.data.lerp_(next(model.parameters()).data, 0.1)
        del kept
    growth = readings[1] - readings[0]
    blamed = [(finding.cause and finding.cause.line, finding.iteration) for finding in trace.findings]
    print(f"growth from step {FIRST_READING:,} to {LAST_STEP:,}: {growth:.2f} MB")
    print(f"blamed (line, iteration): {blamed}; the bug is at line {guilty_line}")
    return int(growth >= LIMIT_MB or blamed != [(guilty_line, LAST_STEP)])


if __name__ == "__main__":
    sys.exit(main())
