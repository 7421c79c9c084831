import pytest

from inplace_lens.dap.paths import PathMappings
from inplace_lens.findings import Finding, Frame, Kind, Location, Replay, Report, Severity


@pytest.mark.parametrize(
    ("editor_root", "program_root", "path", "expected"),
    [
        ("/home/me/net", "/job", "/job/models/a.py", "/home/me/net/models/a.py"),
        ("/home/me/net/", "/job/", "/job/a.py", "/home/me/net/a.py"),
        ("/home/me/net", "/job", "/job2/a.py", "/job2/a.py"),
        ("/home/me/net", "/job", "/JOB/a.py", "/JOB/a.py"),
        ("/home/me/net", ".", "/scratch/a.py", "/home/me/net/a.py"),
        ("/home/me/net", "/", "<string>", "<string>"),
        (r"c:\Users\Me\net", "/job", "/job/models/a.py", r"c:\Users\Me\net\models\a.py"),
        ("c:/Users/Me/net", "/job", "/job/a.py", r"c:\Users\Me\net\a.py"),
        (r"\\server\share\net", "/job", "/job/a.py", r"\\server\share\net\a.py"),
        ("/home/me/net", "d:/Job", r"D:\job\Models\a.py", "/home/me/net/Models/a.py"),
        ("/home/me/net", r"D:\job", r"E:\job\a.py", r"E:\job\a.py"),
        (r"c:\net", "D:\\", r"D:\a.py", r"c:\net\a.py"),
    ],
)
def test_a_path_is_mapped_to_the_editor(editor_root, program_root, path, expected):
    assert PathMappings(((editor_root, program_root),), cwd="/scratch").to_editor(path) == expected


def test_every_path_of_a_report_is_mapped_but_a_replay_keeps_the_programs_spelling():
    cause = Location("/job/a.py", 3, stack=(Frame("/job/a.py", 3), Frame("/job/main.py", 9), Frame("/lib/t.py", 1)))
    replay = Replay("/job/a.py", 3, 10, 1)
    finding = Finding(Kind.SAVED_OVERWRITTEN, Severity.ERROR, "m", cause, Location("/job/b.py", 1), replay=replay)
    mappings = PathMappings(((r"c:\net", "/job"),))

    report = mappings.report(Report((finding,), {"/job/a.py": "digest"}))

    assert report.sources == {r"c:\net\a.py": "digest"}
    assert report.findings[0].saved.path == r"c:\net\b.py"
    assert [frame.path for frame in report.findings[0].cause.stack] == [r"c:\net\a.py", r"c:\net\main.py", "/lib/t.py"]
    assert mappings.finding(finding).replay == replay
