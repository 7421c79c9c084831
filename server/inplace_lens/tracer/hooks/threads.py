"""Modes belong to a thread, so the mode is entered in each one, and left in DataLoader workers."""

from __future__ import annotations

import threading
from typing import Any

from inplace_lens.tracer import internals
from inplace_lens.tracer.patches import Function
from inplace_lens.tracer.session import Session


def install(session: Session) -> None:
    mode = session.mode

    def traced_thread(bootstrap: Function) -> Function:
        def run(thread: threading.Thread) -> None:
            if session.active:
                mode.switch_on()
            try:
                bootstrap(thread)
            finally:
                mode.switch_off()

        return run

    def untraced_worker(loop: Function) -> Function:
        def run(*args: Any, **kwargs: Any) -> Any:
            session.active = False
            mode.switch_off()
            session.patches.undo()
            return loop(*args, **kwargs)

        return run

    session.patches.wrap(threading.Thread, "_bootstrap_inner", traced_thread)
    session.patches.wrap(*internals.patch_point("loader worker"), untraced_worker)
    mode.switch_on()
