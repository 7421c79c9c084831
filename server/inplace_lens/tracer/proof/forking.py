"""Imports torch once and forks a child for each trial, which saves seconds every time.

Each line on stdin is a request. The answer is one line with the child's id, then one with its exit code.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import sys
import threading
import traceback
from typing import Any, NoReturn

import torch

from inplace_lens.findings import Launch
from inplace_lens.findings.codec import decode
from inplace_lens.tracer.proof.overlay import install_from_environment, run_script
from inplace_lens.tracer.startup import start_from_environment

_POLL_SECONDS = 0.01


def serve() -> None:
    # The first optimizer imports the compiler. On a GPU build that may start the driver, which no fork survives.
    if not any(getattr(torch.version, backend, None) for backend in ("cuda", "hip", "xpu")):
        importlib.import_module("torch._dynamo")
    gc.freeze()
    print("ready", flush=True)
    while line := sys.stdin.buffer.readline():
        child = os.fork()
        if child == 0:
            _become_program(json.loads(line))
        print(child, flush=True)
        print(_exit_code(child), flush=True)


def _exit_code(child: int) -> int:
    while (ended := os.waitpid(child, os.WNOHANG))[0] == 0:
        # No request comes during a trial, so input means its end: whoever asked is gone.
        if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            os.killpg(child, signal.SIGKILL)
            os._exit(1)
    return os.waitstatus_to_exitcode(ended[1])


def _become_program(request: dict[str, Any]) -> NoReturn:
    status = 1
    try:
        os.setsid()
        for number, path in enumerate(request["streams"]):
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
        launch = decode(Launch, request["launch"], "launch")
        os.chdir(launch.cwd)
        sys.argv[:] = [launch.program or "-m", *launch.args]
        os.environ.update(request["environment"])
        install_from_environment()
        start_from_environment()
        status = _run(launch)
        # What the interpreter does on its way out, without the slow teardown of torch.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _run(launch: Launch) -> int:
    try:
        if launch.program is not None:
            run_script(launch.program)
        else:
            sys.path[0] = os.getcwd()
            runpy.run_module(launch.module or "", run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0
