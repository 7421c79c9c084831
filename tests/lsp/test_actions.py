"""Quick fixes and fix-all."""

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.programs import CALLER, HELPER, HIDDEN, SCRIPT, run_report

pytestmark = pytest.mark.asyncio(loop_scope="session")
LAYERS = """\
from torch import nn

activation = nn.ReLU(inplace=True)  # saves memory
"""
USES_LAYERS = "from layers import activation\n" + SCRIPT.replace("scores.mul_(2)", "scores = activation(scores)")


async def test_the_first_fix_is_preferred_and_repairs_the_code(editor):
    buffer = await editor.open("main.py", SCRIPT.replace("scores.mul_", 'note = "\N{FIRE}"; scores.mul_'))
    first, *others = await editor.actions(buffer, "mul_")
    assert first.is_preferred and not any(action.is_preferred for action in others)
    assert list(first.diagnostics) == editor.diagnostics(buffer)
    await editor.apply(first)
    assert 'note = "\N{FIRE}"; scores = scores' in buffer.text
    assert editor.squiggles(buffer) == []


async def test_actions_are_offered_on_the_line_of_the_squiggle_only(editor):
    buffer = await editor.open("main.py", SCRIPT.replace("mul_(2)", "mul_(2)  # twice"))
    assert await editor.actions(buffer, "twice")
    assert await editor.actions(buffer, "torch.ones") == []
    assert await editor.actions(buffer, "mul_", only="refactor") == []


async def test_a_fix_for_text_that_has_changed_is_refused(editor):
    buffer = await editor.open("main.py", SCRIPT)
    action = (await editor.actions(buffer))[0]
    await editor.replace(buffer, "import torch\n", "import torch\n\n")
    with pytest.raises(JsonRpcException, match="has changed"):
        await editor.apply(action)
    assert "was not applied" in editor.messages[-1]


async def test_a_fix_in_a_closed_file_has_no_version_and_is_refused_once_that_file_changes(editor):
    layers = editor.write("layers.py", LAYERS)
    action = await editor.action(await editor.open("main.py", USES_LAYERS), "inplace=False")
    assert "layers.py" in action.title
    (change,) = (await editor.client.code_action_resolve_async(action)).edit.document_changes
    assert (change.text_document.uri, change.text_document.version) == (layers.as_uri(), None)
    editor.write("layers.py", "\n" + LAYERS, announce=False)
    with pytest.raises(JsonRpcException, match="has changed"):
        await editor.client.code_action_resolve_async(action)


async def test_a_fix_that_changes_what_a_caller_sees_says_so_and_is_left_out_of_fix_all(editor):
    editor.write("main.py", CALLER.replace("double(scores).sum()", "double(scores)\nscores.sum()"))
    helper = await editor.open("helper.py", HELPER)
    actions = await editor.actions(helper)
    unsafe = [action for action in actions if "(unsafe: " in action.title]
    assert unsafe and not any(action.is_preferred for action in unsafe)
    assert await editor.actions(helper, only="source.fixAll") == []


async def test_the_suppression_fix_hides_the_finding(editor):
    buffer = await editor.open("main.py", SCRIPT)
    await editor.apply(await editor.action(buffer, "Ignore"))
    assert "scores.mul_(2)  # inplace-lens: ignore[saved-overwritten]\n" in buffer.text
    assert editor.squiggles(buffer) == []


async def test_fix_all_is_one_edit_and_covers_what_was_typed_just_before_the_save(editor):
    buffer = await editor.open("main.py", SCRIPT)
    editor.change(buffer, buffer.range_of(SCRIPT), SCRIPT + SCRIPT.replace("scores", "logits"))
    (action,) = await editor.actions(buffer, only="source.fixAll.inplaceLens")
    assert action.kind == "source.fixAll.inplaceLens"
    await editor.apply(action)
    assert "mul_" not in buffer.text
    assert editor.squiggles(buffer) == []


async def test_fix_all_leaves_half_typed_code_and_other_files_alone(editor):
    editor.write("layers.py", LAYERS)
    for action in await editor.actions(main := await editor.open("main.py", USES_LAYERS), only="source.fixAll"):
        assert [change.text_document.uri for change in action.edit.document_changes] == [main.uri]
    buffer = await editor.open("other.py", SCRIPT)
    await editor.replace(buffer, "import torch", "import torch, (")
    assert editor.squiggles(buffer) == ["scores.mul_(2)"]
    assert await editor.actions(buffer, only="source.fixAll") == []


async def test_a_plain_client_gets_its_edits_at_once_and_no_command_that_it_lacks(start_editor):
    editor = await start_editor(types.ClientCapabilities())
    buffer = await editor.open("main.py", HIDDEN)
    await editor.report(run_report(editor.root / "main.py"))
    actions = await editor.actions(buffer)
    assert list(actions[0].edit.changes) == [buffer.uri]
    assert [action.command.command for action in actions if action.command] == ["inplaceLens.server.proveFixes"]
    assert editor.client.requests == []
