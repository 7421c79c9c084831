"""Step time under the tracer and under anomaly mode, as ratios to the untraced step.

python -m tools.benchmarks.tracing_speed [--rounds N] [--thorough] [WORKLOAD...]
"""

from __future__ import annotations

import argparse
import contextlib
import statistics
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager

import torch

import inplace_lens
from tools.benchmarks.workloads import WORKLOADS, Step

ROUND_SECONDS = 0.25
# The tracer looks harder at the first passes of each line; a long job runs at the rate after them.
WARM_UP_STEPS = 10
Condition = Callable[[], AbstractContextManager[object]]


def seconds_per_step(step: Step, condition: Condition, steps: int) -> float:
    with condition():
        for _ in range(WARM_UP_STEPS):
            step()
        start = time.process_time()
        for _ in range(steps):
            step()
        return (time.process_time() - start) / steps


def measure(step: Step, conditions: dict[str, Condition], rounds: int) -> tuple[float, dict[str, float]]:
    """The untraced step time, and for each condition the median of its ratios to the untraced run just before."""
    steps = max(3, round(ROUND_SECONDS / seconds_per_step(step, contextlib.nullcontext, 3)))
    plain: list[float] = []
    ratios: dict[str, list[float]] = {name: [] for name in conditions}
    for _ in range(rounds):
        plain.append(seconds_per_step(step, contextlib.nullcontext, steps))
        for name, condition in conditions.items():
            ratios[name].append(seconds_per_step(step, condition, steps) / plain[-1])
    return statistics.median(plain), {name: statistics.median(values) for name, values in ratios.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--thorough", action="store_true", help="also time the thorough level")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    conditions: dict[str, Condition] = {"traced": inplace_lens.trace, "anomaly": torch.autograd.detect_anomaly}
    if arguments.thorough:
        conditions["thorough"] = lambda: inplace_lens.trace(thorough=True)
    print(f"torch {torch.__version__}, one thread, CPU time, median of {arguments.rounds} interleaved rounds")
    for name in arguments.workloads or WORKLOADS:
        torch.manual_seed(0)
        try:
            step = WORKLOADS[name]()
        except ModuleNotFoundError as error:
            print(f"{name:12} needs `pip install {error.name}`")
            continue
        plain, ratios = measure(step, conditions, arguments.rounds)
        print(f"{name:12} untraced {plain * 1000:6.2f} ms", *(f"  {label} {r:.2f}" for label, r in ratios.items()))


if __name__ == "__main__":
    main()
