"""The editor shows in each file what `inplace-lens check` finds there in the whole project."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="session")
CASES = Path(__file__).parents[1] / "programs" / "cases"


async def test_each_file_of_a_project_opened_alone(editor):
    for case in CASES.iterdir():
        if len(list(case.glob("*.py"))) > 1:
            shutil.copytree(case, editor.root / case.name, ignore=shutil.ignore_patterns("fixed*"))
    editor.write(".gitignore", "")
    command = [sys.executable, "-m", "inplace_lens", "check", "--format", "json"]
    checked = subprocess.run(command, cwd=editor.root, capture_output=True, check=False)
    expected = {
        (finding["cause"]["path"], finding["cause"]["line"], finding["kind"], finding["severity"])
        for finding in json.loads(checked.stdout)["findings"]
    }
    assert sum(not path.endswith("main.py") for path, *_ in expected) >= 5

    shown = set()
    for path in sorted(editor.root.rglob("*.py")):
        buffer = await editor.open(path)
        for diagnostic in editor.diagnostics(buffer):
            shown.add((str(path), diagnostic.range.start.line + 1, diagnostic.code, diagnostic.severity.name.lower()))
        await editor.close(buffer)
    assert shown == expected
