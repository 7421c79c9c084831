from dataclasses import replace

from inplace_lens.findings import Report, Severity
from inplace_lens.report.github import render_annotation
from inplace_lens.report.sarif import sarif_log
from tests.report.samples import at, finding, rollout


def test_a_github_annotation_escapes_its_separators():
    found = finding(at(3, "  «x %= 2»", path="/repo/a,b.py"), message="100% wrong\n::error::no")
    assert render_annotation(replace(found, severity=Severity.HINT), "/repo") == (
        "::notice title=inplace-lens (saved-overwritten),file=a%2Cb.py,line=3,endLine=3,col=3,endColumn=9"
        "::100%25 wrong ::error::no%0Aa,b.py:3:3: written here"
    )


def test_a_cell_line_is_never_given_as_a_line_of_the_notebook_file():
    found = finding(at(3, "«x += 1»", path="/repo/n.ipynb", cell=2))
    assert "file=n.ipynb::" in render_annotation(found, "/repo")
    (location,) = sarif_log(Report((found,)), "/repo")["runs"][0]["results"][0]["locations"]
    assert location["physicalLocation"]["region"] == {"startLine": 1}
    assert location["message"]["text"] == "cell 2, line 3"


def test_sarif_holds_the_story_as_a_code_flow():
    (run,) = sarif_log(Report((rollout(),)), "/project")["runs"]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "saved-overwritten"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "main.py", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 50, "startColumn": 9, "endLine": 50, "endColumn": 24},
    }
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in steps] == [18, 50, 51, 62]


def test_sarif_spells_other_paths_as_uris_and_owns_up_to_skipped_files():
    report = Report((finding(at(1, "«x += 1»", path="/my runs/é.py")),), notices=("a.py is a binary file",))
    (run,) = sarif_log(report, "/project")["runs"]
    artifact = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
    assert artifact == {"uri": "file:///my%20runs/%C3%A9.py"}
    assert run["invocations"][0]["executionSuccessful"] is False
