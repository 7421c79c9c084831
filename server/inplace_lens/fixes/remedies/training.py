"""The parts of a training step, as several remedies need to find them."""

from __future__ import annotations

import ast
import re

from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import called_name, calls_in, is_constant, keyword, receiver, spelled
from inplace_lens.fixes.syntax.flow import following, preceding

_BACKWARDS = ("backward", "manual_backward")
_CONSTANT_BY_CUSTOM = re.compile(
    r"(^|[._])(old|prev(ious)?|targets?|tgt|teacher|baseline|adv(antage)?s?|ref(erence)?|behaviou?r)($|[_\d])", re.I
)


def backward_calls(node: ast.AST) -> list[ast.Call]:
    return calls_in(node, *_BACKWARDS)


def stepped_optimizer(statement: ast.AST) -> ast.expr | None:
    """`opt` for the statements `opt.step()` and `scaler.step(opt)`."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    owner = receiver(call)
    if not isinstance(call, ast.Call) or owner is None or called_name(call) != "step":
        return None
    if "scaler" in spelled(owner).lower() and call.args:
        return call.args[0]
    return None if "sched" in spelled(owner).lower() else owner


def optimizers_after(document: Document, backward: ast.stmt) -> list[ast.expr]:
    """The optimizers that step after this backward and before the next."""
    found = []
    for statement in following(document, backward):
        if backward_calls(statement):
            break
        found += [optimizer for node in ast.walk(statement) if (optimizer := stepped_optimizer(node))]
    return found


def steps_before_its_backward(document: Document, update: ast.stmt) -> bool:
    """An `optimizer.step()` with no backward before it in the training step: the two are simply swapped."""
    loops = document.loops(update)
    earlier = [s for s in preceding(document, update) if not loops or document.within(s, loops[0])]
    return stepped_optimizer(update) is not None and not any(map(backward_calls, earlier))


def is_constant_by_custom(name: str) -> bool:
    """Old log-probabilities, targets and advantages are named so because no gradient is meant to pass them."""
    return _CONSTANT_BY_CUSTOM.search(name) is not None


def without_retain_graph(scene: Scene) -> list[Change]:
    """Drops a `retain_graph=True` that only served the next iteration. One that a later backward needs stays."""
    site = scene.site(scene.finding.retained) or scene.backward
    if site is None:
        return []
    document = site.document
    for call in backward_calls(site.statement):
        flag = keyword(call, "retain_graph")
        home = next(iter(document.loops(call)), document.scope(call))
        later = [other for other in calls_in(home, *_BACKWARDS, "grad") if document.start(other) > document.end(call)]
        if flag and is_constant(flag.value, True) and all(spelled(c.func) == spelled(call.func) for c in later):
            return [editing.switch_off(document, call, flag)]
    return []
