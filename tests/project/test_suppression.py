import ast

import pytest

from inplace_lens.fixes import apply_edits
from inplace_lens.project import suppression_fix, visible_findings
from inplace_lens.sources import Source, notebook_source
from tests.report.samples import MAIN, finding

COMMENT = "  # inplace-lens: ignore[saved-overwritten]"


def at_the_write(source):
    line = next(number for number, text in enumerate(source.lines, 1) if "y +=" in text)
    return finding(source.locate(line, 1, line, 2))


def is_hidden(source):
    return not visible_findings([at_the_write(source)], lambda _: source)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (f"y += 1{COMMENT}", True),
        ("y += 1 #inplace-lens:ignore", True),
        ("y += 1  # noqa # inplace-lens: ignore[graph-cut, saved-overwritten] on purpose", True),
        (f"y += f(\n    1,\n){COMMENT}", True),
        (f"if x:\r  {COMMENT}\r    y += 1\r", True),
        (f"y += 1{COMMENT}\nz = (", True),
        ("y += 1  # inplace-lens: ignore[graph-cut]", False),
        ("y += 1  # inplace-lens: ignore[saved-overwriten]", False),
        ("y += 1  # inplace-lens: ignore [graph-cut", False),
        ("y += 1  # inplace-lens: ignored", False),
        (f"y += len('{COMMENT}')", False),
        (f"x = 1{COMMENT}\ny += 1", False),
        (f"if x:{COMMENT}\n    y += 1", False),
        (f"y += 1\n{COMMENT}", False),
    ],
)
def test_what_a_comment_covers(text, hidden):
    assert is_hidden(Source(MAIN, text)) is hidden


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("y += 1\r\nz = 2\r\n", f"y += 1{COMMENT}\r\nz = 2\r\n"),
        ("y += é  # why", f"y += é  # why{COMMENT}"),
        ("y += f(\n    1)\n", f"y += f({COMMENT}\n    1)\n"),
        ("y += 1 + \\\n    2\n", f"y += 1 + \\\n    2{COMMENT}\n"),
        ('y += f("""a\nb""")\n', f'y += f("""a\nb"""){COMMENT}\n'),
        (
            "y += é  # inplace-lens: ignore[graph-cut] why\n",
            "y += é  # inplace-lens: ignore[graph-cut, saved-overwritten] why\n",
        ),
    ],
)
def test_the_fix_adds_a_comment_that_works_and_changes_no_code(before, after):
    source = Source(MAIN, before)
    edited = apply_edits(suppression_fix(at_the_write(source), lambda _: source), lambda _: source)[MAIN]
    assert edited.text == after
    assert is_hidden(edited)
    assert ast.dump(ast.parse(after)) == ast.dump(ast.parse(before))


def test_the_fix_works_in_a_cell():
    source = notebook_source("/n.ipynb", [(1, "!echo it's"), (3, "%%time\ny += 1")])
    edited = apply_edits(suppression_fix(at_the_write(source), lambda _: source), lambda _: source)["/n.ipynb"]
    assert edited.cells[1].text == f"%%time\ny += 1{COMMENT}"
    assert is_hidden(edited)
