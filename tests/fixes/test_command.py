"""`inplace-lens fix` as a user runs it."""

import os
import select
import subprocess
import sys

import pytest

from tests.fixes.conftest import ENVIRONMENT
from tests.fixes.programs import PROGRAMS, broken

SCRIPT = """\
import sys, torch\r
w = torch.ones(int(sys.argv[2]), requires_grad=True)\r
y = w.exp()\r
y += 1  # shift\r
y.sum().backward()\r
"""


def fix(folder, *arguments):
    command = [sys.executable, "-m", "inplace_lens", "fix", *arguments]
    return subprocess.run(command, cwd=folder, env={**os.environ, **ENVIRONMENT}, capture_output=True, text=True)


def test_it_prints_a_diff_and_writes_only_with_apply(tmp_path):
    script = tmp_path / "train.py"
    script.write_bytes(SCRIPT.encode())
    shown = fix(tmp_path, "train.py", "--size", "3")
    assert (shown.returncode, script.read_bytes()) == (0, SCRIPT.encode())
    assert "-y += 1  # shift\n+y = y + 1  # shift\n" in shown.stdout
    assert "Verdict: proven. Largest gradient difference from the reference: 0." in shown.stdout
    assert "Trying fix 1 of" in shown.stderr and "<string>" not in shown.stdout

    applied = fix(tmp_path, "--apply", "--python", sys.executable, "-m", "train", "--size", "3")
    assert (applied.returncode, script.read_bytes()) == (0, SCRIPT.replace("y += 1", "y = y + 1").encode())

    again = fix(tmp_path, "--apply", "train.py", "--size", "3")
    assert (again.returncode, again.stdout) == (0, "Nothing to fix: the program ran without an autograd error.\n")


def test_it_lists_the_choices_and_changes_nothing_when_they_disagree(tmp_path):
    text = broken((PROGRAMS / "fixes/declined/both_sides_detached.py").read_text())
    (tmp_path / "train.py").write_text(text)
    done = fix(tmp_path, "--apply", "train.py")
    assert (done.returncode, (tmp_path / "train.py").read_text()) == (1, text)
    assert "Choice 2 (runs)" in done.stdout and "do not agree" in done.stdout


def test_a_file_that_changes_during_the_proof_is_not_overwritten(tmp_path):
    (tmp_path / "train.py").write_text("open(__file__, 'a').write('# more\\n')\n" + SCRIPT, newline="")
    done = fix(tmp_path, "--apply", "train.py", "--size", "3")
    assert done.returncode == 2 and "was changed while" in done.stderr
    assert "y += 1" in (tmp_path / "train.py").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to run"),
        (("missing.py",), "there is no script missing.py"),
        (("--time-limit", "0", "other.py"), "not a positive number"),
        (("--", sys.executable, "other.py"), "fails with KeyError: 'lr'. That is no autograd error"),
    ],
)
def test_bad_input_gets_one_clear_sentence(tmp_path, arguments, message):
    (tmp_path / "other.py").write_text("{}['lr']\n")
    done = fix(tmp_path, *arguments)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_killing_the_command_ends_the_trial(tmp_path):
    os.mkfifo(tmp_path / "alive")
    (tmp_path / "train.py").write_text("import time\nalive = open('alive', 'w')\ntime.sleep(600)\n")
    words = [sys.executable, "-m", "inplace_lens", "fix", "train.py"]
    # The pipe opens once the trial has opened its end.
    with (
        subprocess.Popen(words, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}) as command,
        (tmp_path / "alive").open() as alive,
    ):
        command.kill()
        assert select.select([alive], [], [], 60)[0] and alive.read() == ""
