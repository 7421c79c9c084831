"""However a debug run is ended, no process and no folder of it remains."""

import re
import signal

import pytest

from tests.dap.programs import PROGRAMS, descendants, still_running


@pytest.mark.parametrize(
    ("how", "debugged"), [("terminate", True), ("disconnect", False), ("editor dies", True), ("signal", False)]
)
def test_nothing_is_left_behind(open_editor, tmp_path, monkeypatch, how, debugged):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    editor = open_editor().start(program=PROGRAMS / "sleepers.py", noDebug=not debugged, subProcess=False)
    editor.take(lambda message: "started" in message.get("body", {}).get("output", ""))
    processes = descendants(editor.process.pid)
    assert set(map(int, re.findall(r"\d+", editor.output("stdout")))) < set(processes)
    assert list(tmp_path.iterdir())

    if how == "terminate":
        editor.ask("terminate")
        editor.event("terminated")
    if how in ("terminate", "disconnect"):
        editor.ask("disconnect")
    elif how == "editor dies":
        editor.process.stdin.close()
    else:
        editor.process.send_signal(signal.SIGTERM)

    assert editor.process.wait(60) == 0
    assert still_running(processes) == []
    assert list(tmp_path.iterdir()) == []
    assert editor.events("inplaceLens/report") == [], "a run that was cut short must not clear the last findings"
