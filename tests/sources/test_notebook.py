import json

import pytest

from inplace_lens.sources import NotPythonError, SourceError, notebook_source, read_source, write_source

NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "source": ['# "source": é']},
        {"cell_type": "code", "outputs": [{"source": ["y += 1"], "n": 1.50}], "source": ["é = 1\n", "y += 1\n", "z"]},
        {"cell_type": "code", "source": []},
        {"cell_type": "code", "metadata": {"vscode": {"languageId": "sql"}}, "source": "select 1"},
        {"cell_type": "code", "source": "a = 1\ny += 1"},
    ],
    "metadata": {"kernelspec": {"language": "python"}},
}
SAVED_AS = {
    "jupyter": (json.dumps(NOTEBOOK, indent=1, ensure_ascii=False) + "\n").encode(),
    "escaped": json.dumps(NOTEBOOK, indent=2).encode(),
    "one line": json.dumps(NOTEBOOK, separators=(",", ":")).encode(),
    "windows": json.dumps(NOTEBOOK, indent="\t", ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": json.dumps(NOTEBOOK, indent=4, ensure_ascii=False).encode("utf-16"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Untitled (1).ipynb"


def rewrite(path, old, new):
    cells = read_source(str(path)).cells
    write_source(notebook_source(str(path), [(cell.number, cell.text.replace(old, new)) for cell in cells]))


@pytest.mark.parametrize("form", SAVED_AS)
def test_cells_are_numbered_among_all_cells(form, path):
    path.write_bytes(SAVED_AS[form])
    source = read_source(str(path))
    assert source.text == "é = 1\ny += 1\nz\n\na = 1\ny += 1\n"
    assert [source.in_cell(line) for line in (2, 4, 6)] == [(2, 2), (3, 1), (5, 2)]
    assert source.line_of(source.locate(6, 1, 6, 2)) == 6


@pytest.mark.parametrize("form", SAVED_AS)
def test_an_edit_and_its_reverse_give_the_same_bytes(form, path):
    path.write_bytes(SAVED_AS[form])
    rewrite(path, "y += 1", "t = 'ü'\ny = y + 1")
    assert read_source(str(path)).text.count("t = 'ü'\ny = y + 1") == 2
    rewrite(path, "t = 'ü'\ny = y + 1", "y += 1")
    assert path.read_bytes() == SAVED_AS[form]


def test_only_the_edited_line_changes(path):
    path.write_bytes(SAVED_AS["jupyter"])
    rewrite(path, "é = 1", "é = 2\nw = 3")
    assert path.read_text() == SAVED_AS["jupyter"].decode().replace('"é = 1\\n",', '"é = 2\\n",\n    "w = 3\\n",')


@pytest.mark.parametrize("content", ["", '{"cells": [{"cell_type": "markdown", "source": "notes"}]}'])
def test_a_notebook_without_code_is_empty_and_survives_a_write(content, path):
    path.write_text(content)
    source = read_source(str(path))
    write_source(source)
    assert (source.text, path.read_text()) == ("", content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"cells": [\n{"cell_type": "co', r"ipynb:2: this notebook is not valid JSON"),
        ('{"cells": [\n<<<<<<< HEAD\n', "merge conflict"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("[1]", "no list of cells"),
        ('{"worksheets": []}', "format 3"),
        ('{"cells": [7]}', "cell 1 is not a JSON object"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1 is not text"),
        ('{"cells": [{"cell_type": "Code", "source": "y += 1"}]}', "cell 1 has the unknown type 'Code'"),
        ("[" * 200_000, "too deep"),
    ],
    ids=range(9),
)
def test_a_damaged_notebook_gets_a_reason(content, message, path):
    path.write_text(content)
    with pytest.raises(SourceError, match=message):
        read_source(str(path))


def test_another_language_is_told_apart_from_damage(path):
    path.write_text('{"cells": [], "metadata": {"language_info": {"name": "julia"}}}')
    with pytest.raises(NotPythonError, match="in julia"):
        read_source(str(path))


def test_a_cell_that_has_gone_is_not_written(path):
    path.write_bytes(SAVED_AS["jupyter"])
    with pytest.raises(SourceError, match="cell 1 is no longer a code cell"):
        write_source(notebook_source(str(path), [(1, "x"), (2, "y")]))
    assert path.read_bytes() == SAVED_AS["jupyter"]
