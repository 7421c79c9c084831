"""Two losses that share a graph get one backward."""

from __future__ import annotations

from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import is_constant_by_custom, plain_loss
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import brief, calls_in, spelled
from inplace_lens.fixes.syntax.flow import feeding, may_leave, preceding, produced, used


def propose(scene: Scene) -> Iterator[Draft]:
    for meeting in scene.meetings(scene.finding.cause, scene.finding.backward):
        document, first, second = meeting.document, plain_loss(meeting.first), plain_loss(meeting.second)
        if first is None or second is None or spelled(first) == spelled(second):
            continue
        if any(calls_in(other, "step") or produced(other) & used(first) for other in meeting.between):
            continue
        if any(may_leave(document, other) for other in meeting.between):
            continue
        sources = feeding(preceding(document, meeting.second), used(first) | used(second))
        # An advantage that still has its graph wants a `detach`; one backward would hide that.
        if any(is_constant_by_custom(name) and "adv" in name for other in sources for name in produced(other)):
            continue
        total = f"({editing.operand_text(document, first)} + {editing.operand_text(document, second)}).backward()"
        yield Draft(
            "merge-backward",
            f"Run one backward for {brief(first)} and {brief(second)}",
            [editing.delete(document, [meeting.first]), editing.replace(document, meeting.second, total)],
            caveat="Code between the two no longer sees the first loss's gradients.",
            intent=Intent.REARRANGES,
        )
