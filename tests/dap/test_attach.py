"""Attaching to a job that `inplace-lens run --listen` has started."""

import json
import re
import shutil
import socket
import subprocess
import sys

import pytest

from inplace_lens.dap.listen import listening_options
from inplace_lens.findings import UserError
from inplace_lens.tracer.options import Options
from tests.dap.client import PATIENCE
from tests.dap.programs import PROGRAMS, line_of

WRITE = line_of("layers.py", "WRITE")


@pytest.fixture
def start_job():
    """Starts a job, and returns it with its port once it has said `ready`."""
    jobs = []

    def start(script, ready):
        command = [sys.executable, "-m", "inplace_lens", "run", "--listen", "0", script]
        job = subprocess.Popen(command, cwd=PROGRAMS, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        jobs.append(job)
        said = ""
        while ready not in said:
            line = job.stderr.readline()
            assert line, said
            said += line
        return job, int(re.search(r"attach on 127\.0\.0\.1:(\d+)", said)[1])

    yield start
    for job in jobs:
        job.terminate()
        job.communicate(timeout=PATIENCE)


def test_a_failed_job_waits_and_its_paths_are_mapped(editor, start_job, tmp_path):
    for name in ("train.py", "layers.py"):
        shutil.copy(PROGRAMS / name, tmp_path)
    job, port = start_job("train.py", "Waiting for a debugger")

    mappings = [{"localRoot": tmp_path, "remoteRoot": "."}]
    stop = editor.start("attach", connect={"port": port}, pathMappings=mappings).stop()

    assert stop.places[0] == ("written: rescale", "layers.py", WRITE)
    paths = {frame["source"]["path"] for frame in stop.frames if "source" in frame}
    assert paths == {str(tmp_path / "train.py"), str(tmp_path / "layers.py")}
    assert f"{tmp_path / 'layers.py'}:{WRITE}" in stop.widget
    assert stop.evaluate("step") == "3"
    report = editor.event("inplaceLens/report")
    assert report["findings"][0]["cause"]["path"] in report["sources"] and set(report["sources"]) == paths
    assert "this job was attached to" in editor.refusal("inplaceLens/goBack")

    editor.ask("disconnect")
    errors = job.communicate(timeout=PATIENCE)[1]
    assert job.returncode == 1 and "error[saved-overwritten]" in errors, "the job goes on to its own end"


def test_a_child_of_the_job_waits_too_and_terminate_ends_the_job(editor, start_job):
    job, port = start_job("workers.py", "Waiting for a debugger")

    editor.start("attach", connect={"host": "127.0.0.1", "port": port})
    stop = editor.child(0).stop()

    assert stop.places[0] == ("written: learn", "workers.py", line_of("workers.py", "WRITE"))
    editor.ask("terminate")
    assert "RuntimeError" not in job.communicate(timeout=PATIENCE)[1], "the child is ended, and not let go"


def test_the_address_is_loopback_unless_another_is_given():
    options = listening_options("0", Options(folder="reports", plugins={"other": ""}))
    (settings,) = (json.loads(text) for name, text in options.plugins.items() if name != "other")
    assert (settings["host"], settings["port"] > 0, options.folder) == ("127.0.0.1", True, "reports")


@pytest.mark.parametrize("address", ["", "port", "127.0.0.1:", "70000", "-1"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(UserError, match=r"needs \[HOST:\]PORT"):
        listening_options(address, Options())


def test_a_busy_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(UserError, match="cannot listen on"):
        listening_options(str(busy.getsockname()[1]), Options())
