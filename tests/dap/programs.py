"""The programs that the adapter's tests debug."""

import time
from pathlib import Path

from tests.dap.client import PATIENCE

PROGRAMS = Path(__file__).resolve().parents[1] / "programs" / "dap"


def line_of(name, marker):
    """The number of the line that ends in the comment `# marker`."""
    lines = (PROGRAMS / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(f"# {marker}"))
    return number


def still_running(processes):
    """Those of the processes that have not ended after a good while. A zombie has ended."""

    def running(process):
        try:
            return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + PATIENCE / 6
    while any(map(running, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return list(filter(running, processes))


def descendants(process):
    tasks = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(word) for task in tasks for word in task.read_text().split()]
    return [*children, *(descendant for child in children for descendant in descendants(child))]
