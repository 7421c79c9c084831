"""Once Python has touched the nodes of a graph, torch frees them recursively, and a deep one overflows the stack.

So every few hundredth node gets a break: it holds the node's inputs, and lets go of them from a loop instead.
"""

from __future__ import annotations

import threading

from inplace_lens.tracer.internals import Node

# A prime, so that no loop of operations keeps missing it.
BREAK_EVERY = 251
_KEY = "inplace_lens.break"


class _Releases(threading.local):
    waiting: list[object] | None = None


class _Break:
    # On the class, which outlives the module's globals when the interpreter shuts down.
    _releases = _Releases()

    def __init__(self, inputs: object) -> None:
        self._inputs = [inputs]

    def __del__(self) -> None:
        releases = self._releases
        if releases.waiting is not None:
            releases.waiting.append(self._inputs.pop())
            return
        releases.waiting = waiting = self._inputs
        try:
            while waiting:
                waiting.pop()
        finally:
            releases.waiting = None


def add_break(node: Node) -> None:
    if _KEY not in node.metadata:
        node.metadata[_KEY] = _Break(node.next_functions)
