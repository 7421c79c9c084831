"""Step time under the debug adapter, against an untraced step and against debugpy alone.

    python tools/benchmarks/debugger_overhead.py [--rounds N] [--python PATH]

One process for each way of running stays alive, and they take turns, so that a change in the machine's load
reaches them all. A figure is the best round's CPU time on one thread.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from typing import IO

ROUND_SECONDS = 0.2
WARM_UP_STEPS = 3
# The adapter's command. Without one the process is started directly.
WAYS = {"untraced": [], "debugpy alone": ["-m", "debugpy.adapter"], "inplace-lens": ["-m", "inplace_lens", "dap"]}


def work(port: int) -> None:
    """Runs in each measured process: names the workloads, then times the steps that it is asked for."""
    import torch
    from workloads import WORKLOADS  # type: ignore[import-not-found]

    torch.set_num_threads(1)
    steps = {name: make() for name, make in WORKLOADS.items()}
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rw") as stream:
        print(json.dumps(list(steps)), file=stream, flush=True)
        while line := stream.readline():
            name, count = json.loads(line)
            start = time.process_time()
            for _ in range(count):
                steps[name]()
            print((time.process_time() - start) / count, file=stream, flush=True)


async def debug(adapter: subprocess.Popen[bytes], python: str, port: int) -> None:
    # Not at the top: the measured processes run this file too, and need only torch.
    from inplace_lens.dap.channel import Channel

    assert adapter.stdin and adapter.stdout
    channel = Channel(adapter.stdout, adapter.stdin)
    await channel.request("initialize", {"adapterID": "benchmark"})
    launch = {"program": os.path.abspath(__file__), "python": python, "args": ["--worker", str(port)]}
    launched = asyncio.create_task(channel.request("launch", launch))
    async for message in channel.messages():
        if message.get("event") == "initialized":
            break
    await channel.request("setExceptionBreakpoints", {"filters": ["uncaught"]})
    await channel.request("configurationDone")
    await launched


def step_seconds(worker: IO[str], name: str, count: int) -> float:
    print(json.dumps([name, count]), file=worker, flush=True)
    return float(worker.readline())


async def measure(python: str, rounds: int) -> None:
    processes, workers = [], {}
    try:
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(300)
            port = server.getsockname()[1]
            for way, adapter in WAYS.items():
                command = [sys.executable, *adapter] if adapter else [python, __file__, "--worker", str(port)]
                processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
                if adapter:
                    await debug(processes[-1], python, port)
                workers[way] = server.accept()[0].makefile("rw")
                names = json.loads(workers[way].readline())
        print(f"{'workload':<14}{'untraced':>12}" + "".join(f"{way:>16}" for way in list(WAYS)[1:]))
        for name in names:
            warm = [step_seconds(worker, name, WARM_UP_STEPS) for worker in workers.values()]
            count = max(1, round(ROUND_SECONDS / warm[0]))
            times = [[step_seconds(worker, name, count) for worker in workers.values()] for _ in range(rounds)]
            plain, *others = map(min, zip(*times, strict=True))
            print(f"{name:<14}{plain * 1000:>9.2f} ms" + "".join(f"{other / plain:>15.2f}x" for other in others))
    finally:
        for worker in workers.values():
            worker.close()
        for process in processes:
            assert process.stdin
            process.stdin.close()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description="Step time under the debug adapter.")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--python", default=sys.executable, help="the interpreter of the measured processes")
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work(arguments.worker)
    else:
        asyncio.run(measure(arguments.python, arguments.rounds))


if __name__ == "__main__":
    main()
