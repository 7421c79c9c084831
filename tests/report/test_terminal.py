import io
import re
from dataclasses import replace

import pytest

from inplace_lens.report.plain import render_finding
from inplace_lens.report.terminal import print_finding
from tests.report.samples import at, finding, rollout

COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def ordinary_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")


def printed(found, stream_type, encoding="utf-8"):
    stream = stream_type(io.BytesIO(), encoding=encoding)
    print_finding(found, stream)
    return stream.buffer.getvalue().decode(encoding)


def test_a_terminal_gets_the_same_text_in_colour():
    found = replace(rollout(), notes=("x[bold]y[/bold] :smile:",))
    text = printed(found, Terminal)
    assert COLOUR.search(text)
    assert COLOUR.sub("", text) == printed(found, io.TextIOWrapper) == render_finding(found) + "\n\n"


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_colour_can_be_refused(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert "\x1b" not in printed(rollout(), Terminal)


def test_a_narrow_terminal_wraps_and_loses_no_word(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    text = COLOUR.sub("", printed(rollout(), Terminal))
    assert max(map(len, text.splitlines())) <= 50
    assert text.replace("|", "").split() == render_finding(rollout()).replace("|", "").split()


@pytest.mark.parametrize("stream_type", [Terminal, io.TextIOWrapper])
def test_what_the_stream_cannot_encode_is_escaped_and_still_lines_up(stream_type):
    text = printed(finding(at(1, "θ = «θ.add_(1)»", "`θ`")), stream_type, "ascii")
    assert COLOUR.sub("", text).splitlines()[3:5] == [
        r" 1 | \u03b8 = \u03b8.add_(1)",
        r"   |          ^^^^^^^^^^^^^^ written: `\u03b8`",
    ]
