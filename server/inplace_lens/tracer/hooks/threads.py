"""Modes belong to a thread, so the mode is entered in each one, and left in DataLoader workers."""

from __future__ import annotations

import ctypes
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
    if session.traces_process and threading.current_thread() is not threading.main_thread():
        _reach_main_thread(session)


class _UntilThreadEnds(threading.local):
    """Python drops a thread's locals in that thread, as it ends."""

    farewell: object = None


class _Farewell:
    def __init__(self, session: Session) -> None:
        self._mode = session.mode

    def __del__(self) -> None:
        self._mode.switch_off()


_until_thread_ends = _UntilThreadEnds()


def _reach_main_thread(session: Session) -> None:
    """torch was first imported in this thread, which is older than our hook. So is the main thread."""

    def enter(_: object) -> int:
        session.mode.switch_on()
        return 0

    _until_thread_ends.farewell = _Farewell(session)
    callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(enter)
    # The interpreter keeps only the callback's address, so this closure keeps it alive.
    session.patches.on_undo(lambda: callback)
    ctypes.pythonapi.Py_AddPendingCall(callback, None)
