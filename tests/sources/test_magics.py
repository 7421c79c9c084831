import ast
import inspect

import pytest

from inplace_lens.sources import notebook_source


def program(*cells):
    source = notebook_source("/n.ipynb", enumerate(cells, 1))
    assert [len(line) for line in source.code.split("\n")] == [len(line) for line in source.text.split("\n")]
    return ast.unparse(ast.parse(source.code))


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\nx = 1", "0\nx = 1"),
        ("!echo it's (fine\r\nx = 1", "0\nx = 1"),
        ("for i in y:\n    !ls {i}", "for i in y:\n    0"),
        ("!pip install a \\\n   b \\\n   c\nx = 1", "0\nx = 1"),
        ("files = !ls é", "files = __"),
        ("a, b[0] = %env HOME", "a, b[0] = __"),
        ("torch.relu?\nnp.*load*?\n??f\nx.y??", "0\n0\n0\n0"),
        ("%time loss.backward()", "0\nloss.backward()"),
        ("y = %time model(x)", "y = model(x)"),
        ("%time for i in y: f(i)", "0"),
        ("%%time\nx += 1", "x += 1"),
        ("\n%%capture out\n%%time\n%cd ..\nx += 1", "0\nx += 1"),
        ("%%bash\nfor f in *; do echo '; done", ""),
        ("%%writefile model.py\nx += 1", ""),
        ("pip install torch", "0"),
        ("  if x:\n      y += 1\n  !ls", "if x:\n    y += 1\n0"),
    ],
)
def test_magics_are_masked_in_place(cell, python):
    assert program(cell) == ast.unparse(ast.parse(python))


@pytest.mark.parametrize(
    "cell",
    [
        "x = (a\n     % b\n     != c)",
        "x = a \\\n    %b",
        "x = [a\n, b\n/ c]",
        'print("loss = %s" % loss)',
        "text = '''\n%d items\n!important\nwhy?\n'''",
        'def f():\n    """Why?\n    """',
        'r"""why?\n"""',
        'x = "\\"" + """a""""b"  # (\ny = (1\n% 2)',
        "x = 1  # why?",
        "ls = 3",
        "time * 2",
        "await f()",
    ],
)
def test_python_that_looks_like_a_magic_is_kept(cell):
    assert notebook_source("/n.ipynb", [(1, cell)]).code == cell + "\n"


@pytest.mark.parametrize("module", [ast, inspect])
def test_real_modules_pass_through_unchanged(module):
    text = inspect.getsource(module)
    assert notebook_source("/n.ipynb", [(1, text)]).code == text + "\n"


def test_a_cell_magic_ends_with_its_cell():
    assert program("%%html\n<b>", "x = 1") == "x = 1"
