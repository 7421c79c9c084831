import pytest

from inplace_lens.cli.main import main
from inplace_lens.findings import Kind
from inplace_lens.report.kinds import kind_page_path


@pytest.fixture(autouse=True)
def no_colour_settings(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.mark.parametrize("kind", Kind)
def test_a_pipe_gets_the_page_itself(kind, capsys):
    assert main(["explain", kind.value]) == 0
    assert capsys.readouterr().out == kind_page_path(kind).read_text()


def test_a_terminal_gets_it_rendered(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert main(["explain", "leaf-write"]) == 0
    page = capsys.readouterr().out
    assert "What not to do" in page
    assert "```" not in page


def test_without_a_kind_all_are_listed(capsys):
    assert main(["explain"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [kind.value for kind in Kind]


def test_a_misspelt_kind_gets_a_suggestion(capsys):
    assert main(["explain", "stale_graph"]) == 2
    assert "Did you mean 'stale-graph'?" in capsys.readouterr().err
