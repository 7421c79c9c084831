import os
import subprocess

import pytest

from inplace_lens.findings import UserError
from inplace_lens.project import discover_files, is_installed
from tests.project.trees import write_tree


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def found(*paths):
    return [os.path.relpath(path) for path in discover_files(paths)]


def test_gitignore_is_read_as_git_reads_it(tmp_path):
    names = ["m.py", "gen_a.py", "gen_keep.py", "runs/x.py", "top.py", "src/top.py", "src/runs/x.py", "src/gen_b.py"]
    names += ["src/local.py", "src/deep/local.py", "src/deep/gen_c.py", "private.py", "my data/x.py", "é.py"]
    write_tree(tmp_path, dict.fromkeys(names, ""))
    subprocess.run(["git", "init", "-q"], check=True)
    write_tree(
        tmp_path,
        {
            ".gitignore": "\ufeffruns/\r\n# note\r\ngen_*.py\r\n!gen_keep.py\r\n/top.py\r\nmy data\r\n!\r\nbad\\\r\n",
            "src/.gitignore": "/local.py\n!gen_b.py\n",
            ".git/info/exclude": "private.py\n",
        },
    )
    for folder in (".", "src", "src/deep"):
        git = ["git", "ls-files", "-z", "--others", "--exclude-standard", f"{folder}/*.py"]
        assert sorted(found(folder)) == sorted(subprocess.check_output(git, text=True).split("\0")[:-1])
    assert found("runs", "top.py") == ["runs/x.py", "top.py"]


def test_environments_caches_and_loops_are_passed_over(tmp_path):
    names = ["b.py", "a/n.ipynb", "a/notes.txt", "a/.ipynb_checkpoints/n.ipynb", "._b.py", "node_modules/x.py"]
    write_tree(tmp_path, dict.fromkeys([*names, "env/pyvenv.cfg", "env/x.py", "conda/conda-meta/h", "conda/x.py"], ""))
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "same.py").symlink_to(tmp_path / "b.py")
    assert found(".", "b.py", "a") == ["b.py", "a/n.ipynb"]


def test_exclude_holds_even_for_a_named_file(tmp_path):
    write_tree(tmp_path, {"pyproject.toml": '[tool.inplace-lens]\nexclude = ["old/"]', "old/a/x.py": "", "m.py": ""})
    assert found(".") == found("old/a/x.py", "old", "m.py") == ["m.py"]


def test_a_missing_path_is_named():
    with pytest.raises(UserError, match="nowhere: there is no such file"):
        found("nowhere")


@pytest.mark.parametrize(
    ("path", "installed"),
    [
        ("/env/lib/python3.11/site-packages/torch/nn/init.py", True),
        (r"C:\env\Lib\site-packages\torch\serialization.py", True),
        ("/usr/lib/python3/dist-packages/a.py", True),
        ("/usr/lib/python3.12/copy.py", True),
        ("/home/me/lib/model.py", False),
        ("/home/me/my-site-packages-notes/a.py", False),
    ],
)
def test_installed_packages_are_known_by_their_path(path, installed):
    assert is_installed(path) is installed
