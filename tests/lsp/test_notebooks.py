"""A notebook is one program across its cells."""

import pytest

from tests.lsp.programs import HELPER

pytestmark = pytest.mark.asyncio(loop_scope="session")
SETUP = "%matplotlib inline\nimport torch\nweight = torch.ones(3, requires_grad=True)"
CELLS = ("# Title (of the notebook", SETUP, "scores = weight.exp()", "!ls\nscores.mul_(2)", "scores.sum().backward()")
WRITE = ["scores.mul_(2)"]


async def test_a_finding_spans_cells_and_its_fix_lands_in_one(editor):
    _, _, saving, writing, backward = (await editor.open_notebook("notes.ipynb", *CELLS)).cells
    (diagnostic,) = editor.diagnostics(writing)
    assert editor.squiggles(writing) == WRITE
    assert {saving.uri, backward.uri} <= {item.location.uri for item in diagnostic.related_information}
    assert "notes.ipynb:cell 3:1" in await editor.hover(writing, "mul_")
    assert await editor.labels(saving) == {"scores = weight.exp()": "← saved here"}
    await editor.apply((await editor.actions(writing))[0])
    assert writing.text.startswith("!ls\nscores = scores")
    assert editor.squiggles(writing) == []


async def test_cells_are_added_moved_edited_and_removed(editor):
    notebook = await editor.open_notebook("notes.ipynb", *CELLS)
    _, _, saving, writing, backward = notebook.cells
    await editor.splice(notebook, 0, 0, [notebook.new_cell("More prose", "markdown"), notebook.new_cell("x = 1")])
    assert editor.squiggles(writing) == WRITE
    await editor.splice(notebook, 5, 2, [backward, writing])
    assert editor.squiggles(writing) == []
    await editor.splice(notebook, 5, 2, [writing, backward])
    assert editor.squiggles(writing) == WRITE
    await editor.replace(saving, ".exp()", " + 1")
    assert editor.squiggles(writing) == []
    await editor.replace(saving, " + 1", ".exp()")
    await editor.splice(notebook, 5, 1, [])
    assert editor.squiggles(writing) == []


async def test_a_half_typed_cell_keeps_the_findings_of_the_others(editor):
    notebook = await editor.open_notebook("notes.ipynb", *CELLS)
    writing = notebook.cells[3]
    await editor.splice(notebook, 2, 0, [notebook.new_cell("def broken(\n")])
    assert editor.squiggles(writing) == WRITE


async def test_fix_all_for_a_cell_and_for_the_notebook(editor):
    second = "logits = weight.exp()\nlogits.mul_(2)\nlogits.sum().backward()"
    _, setup, _, writing, _, last = (await editor.open_notebook("notes.ipynb", *CELLS, second)).cells
    (for_cell,) = await editor.actions(last, only="source.fixAll")
    assert [change.text_document.uri for change in for_cell.edit.document_changes] == [last.uri]
    (for_notebook,) = await editor.actions(setup, only="notebook.source.fixAll")
    await editor.apply(for_notebook)
    assert "mul_" not in writing.text + last.text


async def test_a_fix_is_refused_when_its_cell_has_another_number(editor):
    notebook = await editor.open_notebook("notes.ipynb", *CELLS)
    action = (await editor.actions(notebook.cells[3]))[0]
    await editor.splice(notebook, 0, 1, [])
    with pytest.raises(Exception, match="has changed"):
        await editor.apply(action)


async def test_a_notebook_finds_a_bug_in_a_file_that_it_imports(editor):
    helper = await editor.open("helper.py", HELPER)
    await editor.open_notebook(
        "notes.ipynb", SETUP, "from helper import double", "double(weight.exp()).sum().backward()"
    )
    assert editor.squiggles(helper) == ["values.mul_(2)"]
