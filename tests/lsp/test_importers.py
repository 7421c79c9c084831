import pytest

from inplace_lens.lsp.checking.importers import MAX_IMPORTERS, ImportIndex


def importers_of(target, root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    index = ImportIndex()
    index.build([str(root)])
    (found,) = index.importers([str(root / target)]).values()
    return [path.removeprefix(f"{root}/") for path in found]


@pytest.mark.parametrize(
    "statement",
    [
        "import pkg.helper",
        "import os, pkg.helper as h",
        "from pkg.helper import *",
        "from pkg import other, helper",
        "from pkg import (\n    other,  # a comment (with brackets)\n    helper,\n)",
        "from pkg import other, \\\n    helper",
        "def main():\n\tfrom .pkg.helper import double",
    ],
)
def test_every_way_to_write_an_import(tmp_path, statement):
    files = {"pkg/helper.py": "", "main.py": statement, "unrelated.py": "import os  # helper\nhelper = 1"}
    assert importers_of("pkg/helper.py", tmp_path, files) == ["main.py"]


def test_indirect_importers_and_cycles(tmp_path):
    files = {
        "pkg/helper.py": "from . import model",
        "pkg/__init__.py": "from .helper import double",
        "pkg/model.py": "from . import double",
        "main.py": "from pkg.model import Net",
    }
    assert importers_of("pkg/helper.py", tmp_path, files) == ["pkg/__init__.py", "pkg/model.py", "main.py"]


def test_the_bound_keeps_the_nearest(tmp_path):
    files = {f"a{number}/main.py": "import model" for number in range(2 * MAX_IMPORTERS)}
    files |= {"z/model.py": "", "z/trainer.py": "import model", "z/start.py": "import trainer"}
    found = importers_of("z/model.py", tmp_path, files)
    assert (found[:2], len(found)) == (["z/trainer.py", "z/start.py"], MAX_IMPORTERS)
