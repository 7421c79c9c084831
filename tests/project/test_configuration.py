from dataclasses import replace

import pytest

from inplace_lens.findings import Kind, Severity
from inplace_lens.project import ConfigurationError, configuration_for, visible_findings
from inplace_lens.sources import read_source
from tests.project.trees import write_tree
from tests.report.samples import at, finding

TABLE = "[tool.inplace-lens]\n"


def test_the_nearest_table_wins_and_a_change_is_followed(tmp_path):
    write_tree(
        tmp_path,
        {
            "pyproject.toml": ("\ufeff" + TABLE + 'ignore = ["graph-cut"]').replace("\n", "\r\n"),
            "a/pyproject.toml": '[project]\ndependencies = ["inplace-lens"]',
            "a/b/pyproject.toml": "broken, but none of our business",
            "c/pyproject.toml": TABLE + "hints = true",
        },
    )
    assert configuration_for(str(tmp_path / "a/b/m.py")).ignore == {Kind.GRAPH_CUT}
    inner = configuration_for(str(tmp_path / "c/m.py"))
    assert (inner.hints, inner.ignore) == (True, set())
    write_tree(tmp_path, {"c/pyproject.toml": TABLE + "hints = false"})
    assert not configuration_for(str(tmp_path / "c/m.py")).hints


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + 'select = ["leaf_write"]', "select: 'leaf_write' is not a kind of finding. Did you mean 'leaf-write'"),
        (TABLE + 'ignore = ["E501"]', "Choose from saved-overwritten, "),
        (TABLE + 'exclude = "old"', "exclude should be a list"),
        (TABLE + "exclude = ['old\\']", "is not a pattern"),
        (TABLE + 'hints = "yes"', "true or false"),
        (TABLE + "exlude = []", "no setting 'exlude'. Did you mean 'exclude'"),
        (TABLE + "select = [", "not valid TOML"),
        ("[tool.inplace_lens]", "with a hyphen"),
        ("[tool]\ninplace-lens = 1", "should be a table"),
    ],
)
def test_a_bad_value_names_the_file_and_the_cause(text, message, tmp_path):
    write_tree(tmp_path, {"pyproject.toml": text})
    with pytest.raises(ConfigurationError, match=f"pyproject.toml.*{message}"):
        configuration_for(str(tmp_path / "m.py"))


def test_what_is_visible(tmp_path):
    settings = 'select = ["leaf-write", "graph-cut"]\nignore = ["graph-cut"]\nexclude = ["./old", "*_pb2.py"]'
    write_tree(tmp_path, {"pyproject.toml": TABLE + settings})

    def found(name, kind=Kind.LEAF_WRITE):
        return finding(at(1, "«x += 1»", path=str(tmp_path / name)), kind)

    shown = [found("m.py"), found("a/old/m.py")]
    hidden = [
        found("m.py", Kind.GRAPH_CUT),
        found("m.py", Kind.VIEW_WRITE),
        replace(found("m.py"), severity=Severity.HINT),
        found("old/m.py"),
        found("a/x_pb2.py"),
        found("env/lib/site-packages/zoo/m.py"),
    ]
    assert visible_findings(hidden + shown, read_source) == shown
