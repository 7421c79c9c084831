"""On a correct program the adapter is the Python debugger."""

import json

from tests.dap.programs import PROGRAMS, line_of

CORRECT = PROGRAMS / "correct.py"


def at(marker):
    return line_of("correct.py", marker)


def test_launch_keys_breakpoints_steps_and_the_console(editor, tmp_path):
    (tmp_path / "settings.env").write_text("FROM_FILE=1\nBOTH=file\n")
    editor.start(
        module="correct",
        cwd=tmp_path,
        args=["--rate", "a b"],
        envFile="settings.env",
        env={"BOTH": "launch", "PYTHONPATH": str(PROGRAMS), "HOME": None},
        breakpoints={CORRECT: [at("FIRST")]},
    )
    stop = editor.stop()
    assert (stop.body["reason"], stop.places) == ("breakpoint", [("<module>", "correct.py", at("FIRST"))])
    assert stop.evaluate("weight.shape") == "torch.Size([3])"
    assert "modified by an inplace" in editor.refusal(
        "evaluate", expression="weight.exp().add_(1).sum().backward()", frameId=stop.frames[0]["id"], context="repl"
    ), "an error in the console is shown there: it stops nothing, and no line of the program is blamed"

    lines = []
    for command in ("next", "stepIn", "stepIn", "stepOut", "next", "stepIn"):
        stop = stop.then(command)
        lines.append(stop.line)
    assert lines == [at(marker) for marker in ("SECOND", "THIRD", "DOUBLE", "THIRD", "FOURTH", "FIFTH")]
    stop.resume()

    assert editor.exit_code() == 0
    facts = json.loads(editor.output("stdout").splitlines()[-1])
    assert (facts["argv"], facts["cwd"], facts["name"]) == (["--rate", "a b"], str(tmp_path), "__main__")
    assert (facts["env"]["FROM_FILE"], facts["env"]["BOTH"], facts["env"].get("HOME")) == ("1", "launch", None)
    (report,) = editor.events("inplaceLens/report")
    assert (report["findings"], report["launch"]["module"]) == ([], "correct")


def test_stepping_through_libraries_never_enters_the_tracer(editor):
    stop = editor.start(
        program=CORRECT, justMyCode=False, console="integratedTerminal", breakpoints={CORRECT: [at("FIRST")]}
    ).stop()
    visited = []
    while stop.places[0] != ("<module>", "correct.py", at("FIFTH")):
        assert not any("inplace_lens" in frame["source"]["path"] for frame in stop.frames)
        visited.append(stop.places[0])
        assert len(visited) < 400
        stop = stop.then("stepIn")

    before_backward = visited[: visited.index(("<module>", "correct.py", at("FOURTH")))]
    assert [line for _, _, line in before_backward] == [at(m) for m in ("FIRST", "SECOND", "THIRD", "DOUBLE", "THIRD")]
    assert ("backward", "_tensor.py") in {place[:2] for place in visited}, "torch's own code can be stepped into"
    stop.resume()
    assert editor.exit_code() == 0
    assert '"name": "__main__"' in editor.terminals[0].communicate(timeout=60)[0]
