from inplace_lens.dap.story_view import StoryView
from inplace_lens.findings import Finding, Frame, Kind, Location, Severity


def test_a_live_frame_is_recognised_whatever_the_case_of_its_drive_letter():
    finding = Finding(Kind.LEAF_WRITE, Severity.ERROR, "m", Location(r"C:\Net\a.py", 3, function="main"))
    live = {"id": 2, "name": "main", "line": 3, "source": {"path": "c:/net/a.py"}}
    assert StoryView(finding, [live], False, "").stack_trace({})["stackFrames"] == [live]


def test_a_recorded_frame_has_its_file_name_and_columns_in_utf16():
    cause = Location(r"C:\Net\a.py", 3, 6, 3, 12, source="'\N{SNAKE}'; x += 1")
    view = StoryView(Finding(Kind.SAVED_OVERWRITTEN, Severity.ERROR, "m", cause), [], False, "")
    (frame,) = view.stack_trace({})["stackFrames"]
    assert (frame["source"]["name"], frame["column"], frame["endColumn"]) == ("a.py", 7, 13)


def test_a_recorded_frame_shows_the_live_locals_of_its_own_method_only():
    cause, saved = Location("/a.py", 3, function="Head.forward"), Location("/a.py", 12, function="Body.forward")
    backward = Location("/a.py", 14, stack=(Frame("/a.py", 14, function="Body.forward"),))
    finding = Finding(Kind.SAVED_OVERWRITTEN, Severity.ERROR, "m", cause, saved, backward=backward)
    view = StoryView(finding, [{"id": 2, "name": "forward", "line": 14, "source": {"path": "/a.py"}}], False, "")

    twins = {frame["name"]: view.twin_id(frame["id"]) for frame in view.stack_trace({})["stackFrames"][:-1]}

    assert (twins["written: Head.forward"], twins["saved: Body.forward"]) == (None, 2)
