import pytest

from inplace_lens.lsp.workspace.paths import Folders, path_to_uri, uri_to_path


@pytest.mark.parametrize(
    ("uri", "path", "windows"),
    [
        ("file:///home/me/my%20project/gr%C3%B6%C3%9Fe%23%25.py", "/home/me/my project/größe#%.py", False),
        ("file:///latin/%E9.py", "/latin/\udce9.py", False),
        ("file:///c%3A/not/a/drive%5Chere.py", "/c:/not/a/drive\\here.py", False),
        ("file:///c%3A/Users/Me/my%20project/main.py", "C:\\Users\\Me\\my project\\main.py", True),
        ("file:///d%3A/", "D:\\", True),
        ("file://server/share/main.py", "\\\\server\\share\\main.py", True),
    ],
)
def test_uris_and_paths_convert_both_ways(uri, path, windows):
    assert uri_to_path(uri, windows) == path
    assert path_to_uri(path, windows) == uri


@pytest.mark.parametrize(
    "uri",
    ["file:///C:/a/b.py", "file:///c:/a/b.py", "file:///C%3a/a/b.py", "file:/c:/a/b.py", "file://localhost/c:/a/b.py"],
)
def test_every_spelling_of_a_drive_is_one_path(uri):
    assert uri_to_path(uri, windows=True) == "C:\\a\\b.py"


@pytest.mark.parametrize("uri", ["untitled:Untitled-1", "vscode-notebook-cell:/a.ipynb#W1", "git:/a.py?ref", ""])
def test_other_schemes_are_not_files(uri):
    assert uri_to_path(uri) is None


def test_a_file_belongs_to_the_innermost_root(tmp_path):
    folders = Folders([(tmp_path / "app").as_uri(), (tmp_path / "app" / "inner").as_uri()])
    assert folders.root_of(str(tmp_path / "app" / "inner" / "a.py")) == str(tmp_path / "app" / "inner")
    assert folders.root_of(str(tmp_path / "application" / "a.py")) is None


def test_a_file_in_a_linked_root_is_named_through_the_link(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    folders = Folders([(tmp_path / "link").as_uri()])
    assert folders.uri_of(str(tmp_path / "real" / "a.py")) == (tmp_path / "link" / "a.py").as_uri()
