"""Each child process is a session of its own."""

import re
import socket

import pytest

from tests.dap.programs import PROGRAMS, line_of, still_running

WORKERS = PROGRAMS / "workers.py"
WRITE = line_of("workers.py", "WRITE")


def test_each_torchrun_rank_stops_at_its_own_write(editor):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", "ranks.py"]
    editor.start(module="torch.distributed.run", args=torchrun, cwd=PROGRAMS, env={"GLOO_SOCKET_IFNAME": "lo"})

    stops = [editor.child(index).stop() for index in range(2)]

    assert {(stop.body["description"], stop.line, stop.evaluate("rank")) for stop in stops} == {
        (f"saved-overwritten (rank {rank})", line_of("ranks.py", f"RANK {rank}"), str(rank)) for rank in range(2)
    }
    report = editor.take(lambda m: m.get("event") == "inplaceLens/report" and len(m["body"]["findings"]) == 2)["body"]
    assert sorted(finding["ranks"] for finding in report["findings"]) == [[0], [1]]
    assert not any(child.events("inplaceLens/report") for child in editor.children)
    ranks = [int(number) for number in re.findall(r"rank process (\d+)", editor.output("stdout"))]
    editor.ask("disconnect")
    for child in editor.children:
        child.event("terminated")
    assert len(ranks) == 2 and still_running(ranks) == []


def test_workers_do_no_harm_and_a_forked_child_can_go_back(editor):
    editor.start(program=WORKERS)
    failure = editor.child(2).stop()
    assert failure.places[0] == ("written: learn", "workers.py", WRITE)
    assert "total 12.0" in editor.output("stdout")

    failure.resume("reverseContinue")
    write = editor.child(5).stop()

    assert write.places[0] == ("learn", "workers.py", WRITE)
    assert write.evaluate("step, target._version") == "(2, 0)"
    write.then("continue").resume()
    assert editor.exit_code() == 0
    assert "child ended with 1" in editor.output("stdout")
    assert editor.output("important") == ""


@pytest.mark.parametrize("abilities", [{"supportsStartDebuggingRequest": False}, {"accepts_children": False}])
def test_children_that_get_no_session_run_on_and_are_reported(open_editor, abilities):
    editor = open_editor(**abilities).start(program=WORKERS)

    assert editor.exit_code() == 0
    assert "total 12.0" in editor.output("stdout")
    assert editor.events("inplaceLens/report")[-1]["findings"][0]["cause"]["line"] == WRITE
