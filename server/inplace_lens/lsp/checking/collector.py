"""Garbage collection between analyses, in place of Python's own schedule.

The cached syntax trees are millions of objects. Python would walk them all at some allocation, in the middle of the
typing, while each analysis leaves cycles that are cheap to free as long as they are young.
"""

from __future__ import annotations

import gc
import sys

GROWTH_BEFORE_FULL_COLLECTION = 1.5


class Collector:
    def __init__(self) -> None:
        gc.disable()
        # What is loaded by now stays for good.
        gc.freeze()
        self._blocks = sys.getallocatedblocks()

    def collect_young(self) -> None:
        gc.collect(1)

    def collect_while_idle(self) -> None:
        self.collect_young()
        if sys.getallocatedblocks() > GROWTH_BEFORE_FULL_COLLECTION * self._blocks:
            gc.collect()
            self._blocks = sys.getallocatedblocks()
