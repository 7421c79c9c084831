"""Once Python has touched the nodes of a graph, torch frees them recursively, and a deep one overflows the stack."""

from __future__ import annotations

import sys

from inplace_lens.tracer.session import Session

_STACK_BYTES = 120 << 20


def install(session: Session) -> None:
    """The larger limit stays after the session: the graphs that need it do too."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
        if soft != resource.RLIM_INFINITY and soft < _STACK_BYTES:
            wanted = _STACK_BYTES if hard == resource.RLIM_INFINITY else min(hard, _STACK_BYTES)
            resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))
