"""A run's findings in the editor."""

import asyncio
from dataclasses import replace

import pytest
from lsprotocol import types

from tests.lsp.programs import CALLER, HELPER, HIDDEN, SCRIPT, location_of, run_report

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def failed_run(editor, text=HIDDEN, **places):
    buffer = await editor.open("main.py", text)
    assert editor.squiggles(buffer) == []
    report = run_report(editor.root / "main.py", **places)
    await editor.report(report)
    return buffer, report


def related(editor, buffer):
    (diagnostic,) = editor.diagnostics(buffer)
    return {item.message: buffer.text_in(item.location.range) for item in diagnostic.related_information}


async def test_a_finding_becomes_a_squiggle_with_related_locations(editor):
    buffer, _ = await failed_run(editor)
    (diagnostic,) = editor.diagnostics(buffer)
    assert (diagnostic.source, diagnostic.code) == ("inplace-lens", "saved-overwritten")
    assert diagnostic.severity == types.DiagnosticSeverity.Error
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]
    assert related(editor, buffer) == {"saved here": "squash(weight)", "needed here": "scores.sum().backward()"}


async def test_it_moves_with_edits_above_and_between_its_lines(editor):
    buffer, _ = await failed_run(editor)
    await editor.replace(buffer, "import torch\n", "import os\nimport torch\n\n")
    await editor.replace(buffer, 'print("forward done")\n', "")
    await editor.replace(buffer, "scores.sum()", "print(1)\nscores.sum()")
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]
    assert set(related(editor, buffer).values()) == {"squash(weight)", "scores.sum().backward()"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("scores.mul_(2)", "scores = scores * 2"), ("squash(weight)", "squash(weight).clone()"), ("scores.mul_(2)\n", "")],
)
async def test_it_clears_when_the_write_or_the_save_changes_and_returns_on_undo(editor, old, new):
    buffer, _ = await failed_run(editor)
    await editor.replace(buffer, old, new)
    assert editor.squiggles(buffer) == []
    await editor.replace(buffer, buffer.text, HIDDEN)
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_it_does_not_jump_to_a_line_that_reads_the_same(editor):
    buffer, _ = await failed_run(editor, HIDDEN + "scores.mul_(2)\n")
    await editor.replace(buffer, "scores.mul_(2)\n", "")
    assert editor.squiggles(buffer) == []


async def test_every_offered_fix_clears_it_and_undo_brings_it_back(editor):
    buffer, _ = await failed_run(editor)
    titles = [action.title for action in await editor.actions(buffer) if action.command is None]
    assert len(titles) >= 2
    for title in titles:
        await editor.apply(await editor.action(buffer, title))
        assert editor.squiggles(buffer) == [], title
        await editor.replace(buffer, buffer.text, HIDDEN)
        assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_the_last_report_of_a_run_does_not_bring_back_what_was_fixed_meanwhile(editor):
    buffer, report = await failed_run(editor)
    await editor.replace(buffer, "scores.mul_(2)", "scores = scores * 2")
    await editor.save(buffer)
    await editor.report(report)
    assert editor.squiggles(buffer) == []
    await editor.replace(buffer, "scores = scores * 2", "scores.mul_(2)")
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_a_file_edited_and_saved_while_the_program_ran(editor):
    buffer = await editor.open("main.py", HIDDEN + "scores.mul_(2)\n")
    report = run_report(editor.root / "main.py")
    await editor.replace(buffer, "import torch\n", "import torch\nimport os\n")
    await editor.save(buffer)
    await editor.report(report)
    assert [diagnostic.range for diagnostic in editor.diagnostics(buffer)] == [buffer.range_of("scores.mul_(2)")]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("# one\n# two\n" + HIDDEN, [8]),
        ("# one\n" + HIDDEN + "scores.mul_(2)\n", [7]),
        (HIDDEN.replace("mul_(2)", "mul_(3)"), []),
        (HIDDEN.replace('print("forward done")', "scores.mul_(2)\nprint()"), []),
    ],
    ids=["moved", "twin-outside", "changed", "twin-inside"],
)
async def test_a_text_that_the_run_never_saw_is_matched_by_its_lines_or_not_at_all(editor, text, lines):
    report = run_report(editor.write("main.py", HIDDEN))
    editor.write("main.py", text)
    await editor.report(report)
    assert [diagnostic.range.start.line for diagnostic in editor.diagnostics("main.py")] == lines


async def test_a_closed_file_follows_the_disk(editor):
    await editor.report(run_report(editor.write("main.py", HIDDEN)))
    for text, lines in [("\n" + HIDDEN, [7]), (HIDDEN.replace("mul_", "mul"), []), (HIDDEN, [6]), (None, [])]:
        editor.write("main.py", text)
        await editor.settle()
        assert [diagnostic.range.start.line for diagnostic in editor.diagnostics("main.py")] == lines


async def test_a_change_on_disk_is_noticed_without_a_file_watcher(editor):
    await editor.report(run_report(editor.write("main.py", HIDDEN)))
    assert editor.diagnostics("main.py")
    editor.write("main.py", HIDDEN.replace("mul_", "mul"), announce=False)
    await asyncio.wait_for(editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 60)
    assert editor.diagnostics("main.py") == []


async def test_it_outlives_closing_the_file_and_forgets_unsaved_edits(editor):
    buffer, _ = await failed_run(editor)
    await editor.replace(buffer, "scores.mul_(2)", "scores = scores * 2")
    await editor.close(buffer)
    assert [diagnostic.range.start.line for diagnostic in editor.diagnostics(buffer)] == [6]


async def test_a_report_replaces_only_that_of_the_same_launch(editor):
    buffer, report = await failed_run(editor)
    await editor.report(run_report(editor.write("other.py", HIDDEN)))
    await editor.report(replace(report, findings=()))
    assert editor.squiggles(buffer) == []
    assert len(editor.diagnostics("other.py")) == 1


async def test_reports_from_child_processes_neither_repeat_nor_clear_a_finding(editor):
    buffer, report = await failed_run(editor)
    for child in (report, replace(report, launch=None), replace(report, launch=None, findings=())):
        await editor.report(child)
        assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_a_prediction_and_a_run_on_one_write_are_one_squiggle(editor):
    buffer = await editor.open("main.py", SCRIPT)
    report = run_report(editor.root / "main.py", saved="weight.exp()")
    await editor.report(report)
    assert [diagnostic.data["observed"] for diagnostic in editor.diagnostics(buffer)] == [True]
    await editor.execute("inplaceLens.server.clearRun")
    assert [diagnostic.data["observed"] for diagnostic in editor.diagnostics(buffer)] == [False]


async def test_a_bracketed_write_says_that_it_is_between_two_lines(editor):
    buffer = await editor.open("main.py", HIDDEN)
    ends = tuple(location_of(editor.root / "main.py", text) for text in ("squash(weight)", "scores.sum()"))
    await editor.report(run_report(editor.root / "main.py", cause=None, between=ends))
    (diagnostic,) = editor.diagnostics(buffer)
    assert "between main.py:5 and main.py:8" in diagnostic.message


async def test_without_columns_the_squiggle_covers_the_code_of_the_line(editor):
    script = editor.write("main.py", HIDDEN.replace("scores.mul_(2)", "if scores.ndim:\n    scores.mul_(2)  "))
    line_only = replace(location_of(script, "scores.mul_(2)"), column=1, end_line=None, end_column=None)
    buffer = await editor.open("main.py")
    await editor.report(run_report(script, cause=line_only))
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_a_write_inside_an_installed_package_gets_no_squiggle(editor):
    helper = editor.write("env/lib/site-packages/helper.py", HELPER)
    places = {"cause": location_of(helper, "values.mul_(2)"), "saved": "weight.exp()", "backward": "backward()"}
    await editor.report(run_report(editor.write("main.py", CALLER), **places))
    assert not any(editor.client.diagnostics.values())
    assert "values.mul_" in (await editor.request("inplaceLens/story", {}))["html"]


async def test_a_run_through_a_link_lands_in_the_open_file(editor, tmp_path):
    buffer = await editor.open("main.py", HIDDEN)
    (tmp_path / "link").symlink_to(editor.root)
    await editor.report(run_report(tmp_path / "link" / "main.py"))
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]


async def test_a_damaged_report_is_named_and_loses_nothing(editor):
    buffer, _ = await failed_run(editor)
    editor.client.protocol.notify("inplaceLens/report", {"schema": 1, "findings": [{"kind": "nonsense"}]})
    await editor.settle()
    assert "this report is damaged" in editor.messages[-1]
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]
