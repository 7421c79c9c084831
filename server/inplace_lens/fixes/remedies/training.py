"""The parts of a training step, as several remedies need to find them."""

from __future__ import annotations

import ast
import re
from itertools import takewhile

from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import calls_in, is_constant, keyword, receiver, simple_statements, spelled
from inplace_lens.fixes.syntax.flow import following, preceding, used

_BACKWARDS = ("backward", "manual_backward")
_PARTS_OF_STEP = ("step", "zero_grad", "update", "unscale_", "clip_grad_norm_", "clip_grad_value_")
_CONSTANT_BY_CUSTOM = re.compile(
    r"(^|[._])(old|prev(ious)?|targets?|tgt|teacher|baseline|adv(antage)?s?|ref(erence)?|behaviou?r)($|[_\d])", re.I
)


def backward_calls(node: ast.AST) -> list[ast.Call]:
    return calls_in(node, *_BACKWARDS)


def plain_loss(statement: ast.stmt) -> ast.expr | None:
    """`loss` for the statement `loss.backward()`, without arguments."""
    loss = receiver(statement.value) if isinstance(statement, ast.Expr) else None
    return loss if spelled(statement).endswith(".backward()") else None


def optimizers_in(document: Document, statement: ast.stmt, method: str = "step") -> list[ast.expr]:
    """`opt` for `opt.step()` and `scaler.step(opt)`, and `*opts` for `for opt in opts: opt.step()`."""
    found = []
    for call in calls_in(statement, method):
        owner, parent = receiver(call), document.parent(call)
        # The result of `env.step(action)` is used.
        if owner is None or not isinstance(parent, ast.Expr | ast.ListComp):
            continue
        is_scaler = "scaler" in spelled(owner).lower() and bool(call.args)
        optimizer = _over_rounds(document, call.args[0] if is_scaler else owner, statement)
        if "sched" not in spelled(optimizer).lower():
            found.append(optimizer)
    return found


def only_steps(document: Document, statement: ast.stmt) -> bool:
    """It steps optimizers with the gradients that they already have. Any other call might run a backward."""
    calling = filter(calls_in, simple_statements(statement))
    return bool(optimizers_in(document, statement)) and all(calls_in(part, *_PARTS_OF_STEP) for part in calling)


def optimizers_after(document: Document, backward: ast.stmt) -> list[ast.expr]:
    """The optimizers that step after this backward and before the next."""
    found = []
    for statement in following(document, backward):
        if backward_calls(statement):
            break
        found += optimizers_in(document, statement)
    return found


def steps_before_its_backward(document: Document, update: ast.stmt) -> bool:
    """An `optimizer.step()` with no backward before it in the training step: the two are simply swapped."""
    loops = document.loops(update)
    earlier = [s for s in preceding(document, update) if not loops or document.within(s, loops[0])]
    return only_steps(document, update) and not any(map(backward_calls, earlier))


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


def _over_rounds(document: Document, item: ast.expr, statement: ast.stmt) -> ast.expr:
    """All that `item` stands for in the loops of `statement`, as a starred expression; itself if it does not vary."""
    rounds: list[ast.comprehension] = []
    names = used(item)
    for outer in takewhile(lambda outer: document.within(outer, statement), document.ancestors(item)):
        headers = [outer] if isinstance(outer, ast.For) else getattr(outer, "generators", [])
        for header in reversed(headers):
            if names & {node.id for node in ast.walk(header.target) if isinstance(node, ast.Name)}:
                rounds.insert(0, ast.comprehension(header.target, header.iter, [], 0))
                names |= used(header.iter)
    if not rounds:
        return item
    is_direct = len(rounds) == 1 and spelled(rounds[0].target) == spelled(item)
    return ast.Starred(rounds[0].iter if is_direct else ast.ListComp(item, rounds), ast.Load())
