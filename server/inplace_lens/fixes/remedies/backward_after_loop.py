"""The backward of a growing sum waits until the loop has added every term."""

from __future__ import annotations

from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import optimizers_after, plain_loss
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Loop
from inplace_lens.fixes.syntax.expressions import assigns, brief, calls_in, reads


def propose(scene: Scene) -> Iterator[Draft]:
    if scene.backward is None or (loop := summing_loop(scene)) is None:
        return
    document, statement = scene.backward.document, scene.backward.statement
    yield Draft(
        "backward-after-loop",
        f"Move {brief(statement)} after the loop that sums the loss",
        editing.move_after(document, [statement], loop),
        Fit.BEST,
        caveat="Each term now counts once, and the whole graph is kept until the loop ends.",
        intent=Intent.CHANGES,
    )


def summing_loop(scene: Scene) -> Loop | None:
    """The loop that adds to a loss and runs its backward in each round, though the step only comes after it."""
    if scene.backward is None:
        return None
    document, statement = scene.backward.document, scene.backward.statement
    total, loop = plain_loss(statement), document.parent(statement)
    if total is None or not isinstance(loop, Loop):
        return None
    additions = [other for other in loop.body if assigns(other, total)]
    is_sum = bool(additions) and all(reads(addition, total) for addition in additions)
    return loop if is_sum and not calls_in(loop, "step", "zero_grad") and optimizers_after(document, loop) else None
