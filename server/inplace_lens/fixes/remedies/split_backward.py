"""Each term of a summed loss gets its backward at once, before the loop changes the weights."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.carrying import added_term
from inplace_lens.fixes.remedies.training import plain_loss
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import brief
from inplace_lens.fixes.syntax.flow import may_leave
from inplace_lens.fixes.syntax.variables import assignments, fresh_name


def propose(scene: Scene) -> Iterator[Draft]:
    for meeting in scene.meetings(scene.finding.cause, scene.finding.backward):
        document, backward = meeting.document, meeting.second
        total = plain_loss(backward)
        if total is None or not isinstance(meeting.first, ast.For):
            continue
        if any(may_leave(document, other) for other in (meeting.first, *meeting.between)):
            continue
        additions = assignments(document, meeting.first, total)
        term = added_term(additions[0], total, ast.Add) if len(additions) == 1 else None
        if term is None or "\n" in document.text(term):
            continue
        name = fresh_name(document, "term")
        changes = [
            editing.insert_before(document, additions[0], f"{name} = {document.text(term)}\n{name}.backward()"),
            editing.replace(document, term, f"{name}.detach()"),
            editing.delete(document, [backward]),
        ]
        title = f"Run the backward for each term of {brief(total)} inside the loop"
        caveat = "The gradients now arrive earlier, so a `zero_grad` after the loop would drop them."
        yield Draft("split-backward", title, changes, caveat=caveat, intent=Intent.REARRANGES)
