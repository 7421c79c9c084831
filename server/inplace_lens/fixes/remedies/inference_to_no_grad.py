"""`inference_mode` becomes `no_grad`, whose tensors may be used in training later."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.remedies.grad_mode import grad_mode_at
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.editing import TORCH
from inplace_lens.fixes.syntax.expressions import calls_in, is_constant


def propose(scene: Scene) -> Iterator[Draft]:
    mode = grad_mode_at(scene.origin) or grad_mode_at(scene.cause)
    if mode is None or mode.name != "inference_mode":
        return
    node = mode.node
    switches = [*node.args, *(argument.value for argument in node.keywords)] if isinstance(node, ast.Call) else []
    if all(is_constant(switch, True) for switch in switches):
        text = f"{TORCH}.no_grad()"
    else:
        text = f"{TORCH}.set_grad_enabled(not {editing.operand_text(mode.document, switches[0])})"
    change = editing.replace(mode.document, node, text)
    yield Draft(
        "inference-to-no-grad",
        "Use `torch.no_grad()` for `inference_mode`",
        [change],
        Fit.BEST,
        safe=not calls_in(mode.owner, "enable_grad", "set_grad_enabled"),
        caveat="Code inside that turns gradients on, which `inference_mode` ignored, now builds a graph.",
    )
