"""An expanded tensor gets memory of its own for each element."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import brief, called_name, calls_in, is_path
from inplace_lens.fixes.syntax.variables import defined_value

_EXPANDING = ("expand", "expand_as", "broadcast_to")


def propose(scene: Scene) -> Iterator[Draft]:
    write, origin = scene.write, scene.origin
    found = [(origin.document, call) for call in origin.calls if called_name(call) in _EXPANDING] if origin else []
    if write is not None:
        source: ast.expr | None = defined_value(write.document, write.base) if is_path(write.base) else None
        found += [(write.document, call) for call in calls_in(source or write.target, *_EXPANDING)]
    for document, call in found[:1]:
        yield Draft(
            "expand-for-real",
            f"Clone the result of {brief(call.func)} on {document.line_name(call)}",
            editing.call_method(document, call, "clone()"),
            Fit.GOOD,
            caveat="Its elements can now differ from one another, and from the tensor that was expanded.",
        )
