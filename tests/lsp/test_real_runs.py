"""From the real tracer's report to a repaired program."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inplace_lens.findings import Report

pytestmark = pytest.mark.asyncio(loop_scope="session")
CASES = Path(__file__).parents[1] / "programs" / "cases"


def observed(editor):
    found = (diagnostic for diagnostics in editor.client.diagnostics.values() for diagnostic in diagnostics)
    return [diagnostic for diagnostic in found if diagnostic.data["observed"]]


# Their fixes edit the read, and a constructor in another file, and leave the squiggled line as it is.
@pytest.mark.parametrize("case", ["rollout-buffer-gru", "crowd-counting-pyramid"])
async def test_each_fix_clears_the_finding_and_undo_restores_it(editor, case):
    shutil.copytree(CASES / case, editor.root, ignore=shutil.ignore_patterns("fixed*"), dirs_exist_ok=True)
    command = [sys.executable, "-m", "inplace_lens", "run", "--report", "report.json", "main.py"]
    subprocess.run(command, cwd=editor.root, capture_output=True, check=False)
    report = Report.load(editor.root / "report.json")
    cause = report.findings[0].primary
    await editor.configure(enable=False)
    texts = {path: Path(path).read_text() for path in map(str, editor.root.rglob("*.py"))}
    buffers = {path: await editor.open(path) for path in texts}
    await editor.report(report)

    before = observed(editor)
    line = texts[cause.path].splitlines()[cause.line - 1]
    assert cause.line - 1 in [diagnostic.range.start.line for diagnostic in editor.diagnostics(buffers[cause.path])]
    titles = [action.title for action in await editor.actions(buffers[cause.path], line) if action.command is None]
    assert len(titles) > 1
    for title in titles:
        action = await editor.action(buffers[cause.path], title)
        await editor.apply(action)
        assert len(observed(editor)) < len(before), title
        for path, text in texts.items():
            if buffers[path].text != text:
                await editor.replace(buffers[path], buffers[path].text, text)
        assert observed(editor) == before
