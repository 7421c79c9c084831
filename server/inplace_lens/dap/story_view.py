"""What the editor sees while the program is stopped at a finding: one call stack of recorded and live frames."""

from __future__ import annotations

from dataclasses import dataclass

from inplace_lens.dap.framing import Message
from inplace_lens.dap.recorded import Section, is_at, is_in_file, recorded_facts, recorded_sections
from inplace_lens.findings import Finding, UserError
from inplace_lens.report.plain import render_story

# pydevd counts its frames and variables from 1. A recorded frame's number is also that of its facts.
FIRST_RECORDED_ID = 2**30


@dataclass(frozen=True)
class _Recorded:
    facts: list[Message]
    # The live frame of the same function, if it has not returned or has been called again.
    twin: Message | None


class StoryView:
    def __init__(self, finding: Finding, live: list[Message], libraries: bool, remark: str) -> None:
        self._finding = finding
        self._live = live
        self._remark = remark
        self._recorded: dict[int, _Recorded] = {}
        self._frames: list[Message] = []
        top = live[0] if live else None
        sections = recorded_sections(finding, top, libraries)
        # Where the program stands on the guilty line, its real locals are better than any record.
        at_cause = is_at(top, finding.cause)
        if at_cause:
            sections = [section for section in sections if section.point.role != "cause"]
            self._frames += live
        for section in sections:
            self._add_section(section)
        if live and not at_cause:
            self._add_label("now: live frames")
            self._frames += live

    def stack_trace(self, arguments: Message) -> Message:
        start, levels = max(arguments.get("startFrame", 0), 0), arguments.get("levels", 0)
        frames = self._frames[start : start + levels if levels > 0 else None]
        return {"stackFrames": frames, "totalFrames": len(self._frames)}

    def exception_info(self) -> Message:
        # The widget shows the description, then the stack trace, and makes links only in the latter.
        headline, _, story = render_story(self._finding).partition("\n")
        if self._finding.error:
            story += f"\n\nPyTorch said: {self._finding.error.strip().splitlines()[0].partition(' Hint: ')[0]}"
        return {
            "exceptionId": self._finding.kind.value,
            "breakMode": "always",
            "description": f"{headline} {self._remark}".rstrip(),
            "details": {"message": headline, "typeName": self._finding.kind.value, "stackTrace": story.strip("\n")},
        }

    def is_recorded(self, number: int | None) -> bool:
        return number in self._recorded

    def facts(self, number: int) -> list[Message]:
        return self._recorded[number].facts

    def twin_id(self, number: int) -> int | None:
        twin = self._recorded[number].twin
        return twin["id"] if twin else None

    def live_id(self, number: int, context: str | None) -> int:
        """The live frame in which to evaluate for a recorded one, so that the console works right after the jump."""
        if (twin := self.twin_id(number)) is not None:
            return twin
        # A hover would show the value of another function's variable of the same name.
        if context == "hover" or not self._live:
            raise UserError("this frame has returned, and its variables are gone. Go back to the write to see them.")
        return int(self._live[0]["id"])

    def _add_section(self, section: Section) -> None:
        if self._frames:
            self._add_label("earlier: recorded")
        facts = recorded_facts(self._finding, section.point)
        for index, frame in enumerate(section.frames):
            function = frame["name"] if index else section.point.location.function
            self._add(frame, _Recorded(facts, self._twin(frame, function)))

    def _twin(self, frame: Message, function: str | None) -> Message | None:
        # pydevd calls every method `forward`, so the tracer's record of the live stack supplies the full names.
        top = self._live[0] if self._live else None
        stack = next(
            (place.stack for place in (self._finding.backward, self._finding.cause) if place and is_at(top, place)), ()
        )
        calls = [call for call in stack if call.function == function and is_in_file(frame, call.path)]
        return next((live for live in self._live for call in calls if is_at(live, call)), None)

    def _add_label(self, text: str) -> None:
        if self._frames:
            self._add({"name": text, "line": 0, "column": 0, "presentationHint": "label"}, _Recorded([], None))

    def _add(self, frame: Message, recorded: _Recorded) -> None:
        number = FIRST_RECORDED_ID + len(self._recorded)
        self._recorded[number] = recorded
        self._frames.append({"id": number, **frame})
