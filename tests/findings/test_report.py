"""The stored report. The files in `stored/` were written by released versions, and must open whole for ever."""

import json
from pathlib import Path

import pytest

from inplace_lens.findings import Report, ReportError, text_digest

STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))
SMALLEST = {"kind": "graph-cut", "severity": "error", "message": "m", "cause": {"path": "/a.py", "line": 3}}


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_report_opens_whole(path):
    assert holds(Report.load(path).to_json(), json.loads(path.read_text()))


def test_fields_may_be_missing_or_unknown():
    report = Report.from_json({"schema": 1, "findings": [{**SMALLEST, "added_later": 1}]})
    assert (report.findings[0].cause.column, report.findings[0].saved) == (1, None)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\xff\x00", "it is not JSON"),
        (b"[]", "has no `schema`"),
        (b'{"schema": 2, "findings": []}', "needs a newer inplace-lens"),
        (json.dumps({"schema": 1, "findings": [{**SMALLEST, "kind": "x"}]}).encode(), r"findings\[0\].kind has the"),
        (json.dumps({"schema": 1, "findings": [{**SMALLEST, "cause": {"path": "a"}}]}).encode(), "cause has no 'line'"),
        (json.dumps({"schema": 1, "findings": [{**SMALLEST, "message": 1}]}).encode(), "message should be text"),
    ],
)
def test_a_file_that_is_no_report_names_the_reason(tmp_path, content, reason):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(ReportError, match=reason):
        Report.load(tmp_path / "report.json")


def test_a_report_saved_again_by_an_editor_opens(tmp_path):
    text = STORED[0].read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "report.json").write_text(text, encoding=encoding, newline="\r\n")
        assert Report.load(tmp_path / "report.json") == Report.load(STORED[0])


def test_the_digest_ignores_line_ends_only():
    assert text_digest("\ufeffa\r\nb\r") == text_digest("a\nb\n") != text_digest("a\nb")
