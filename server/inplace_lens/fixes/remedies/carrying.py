"""The variables that take a graph from one training step into the next, and the places between two steps."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from inplace_lens.fixes.remedies.backward_after_loop import summing_loop
from inplace_lens.fixes.scene import Scene, Site
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document, Function, Loop
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import (
    assigns,
    base_of,
    called_name,
    is_in_place_name,
    is_path,
    is_zero,
    mentions,
    reads,
    receiver,
    spelled,
    targets_of,
)
from inplace_lens.fixes.syntax.flow import following
from inplace_lens.fixes.syntax.variables import assigned_value, assignments

_LOSS_TERMS = re.compile(r"loss|log_?p|term|penalt|cost", re.I)


@dataclass(frozen=True)
class Boundary:
    """A place that is passed once for each backward, and what the carried variables are called there."""

    document: Document
    # The first statement of a step; None where only some rounds of the loop end one.
    opening: ast.stmt | None
    # The last statement of a step; None inside a method, which is left before the backward.
    closing: ast.stmt | None
    # What stands for `self` here.
    owner: str = "self"

    def name_of(self, variable: ast.expr) -> str:
        text = spelled(variable)
        return self.owner + text.removeprefix("self") if text.startswith("self.") else text

    def insert(self, lines: str, at_opening: bool) -> tuple[Change, str]:
        """The change, and its place in words."""
        document = self.document
        if self.opening is not None and (at_opening or self.closing is None):
            return editing.insert_before(document, self.opening, lines), f"before {document.line_name(self.opening)}"
        assert self.closing is not None
        return editing.insert_after(document, self.closing, lines), f"after {document.line_name(self.closing)}"


@dataclass(frozen=True)
class Carrier:
    """A statement that stores values which a later step reads."""

    document: Document
    statement: ast.stmt
    variables: list[ast.expr]
    boundaries: list[Boundary]

    def initial_value(self, variable: ast.expr) -> ast.expr | None:
        home = self.document.scope(self.statement)
        if not isinstance(variable, ast.Name):
            home = self.document.enclosing(home, ast.ClassDef) or home
        for statement in assignments(self.document, home, variable):
            if isinstance(statement, ast.Assign) and statement is not self.statement:
                return assigned_value(statement, variable)
        return None

    def sums_from_nothing(self, variable: ast.expr) -> bool:
        """An accumulator: it starts as zero or empty, and terms that do not depend on it are added."""
        start = self.initial_value(variable)
        if appended_item(self.statement) is not None:
            return isinstance(start, ast.List) and not start.elts
        return start is not None and is_zero(start) and added_term(self.statement, variable) is not None

    @property
    def may_be_history(self) -> bool:
        """A list can be a memory that is meant to last, or run parallel to another that would need emptying too."""
        if appended_item(self.statement) is None:
            return False
        lists = [statement for statement in self.document.block(self.statement) if appended_item(statement)]
        return len(lists) > 1 or _LOSS_TERMS.search(spelled(self.variables[0])) is None


def find_carrier(scene: Scene) -> Carrier | None:
    if summing_loop(scene) is not None:  # that loop is one step, not many
        return None
    trail = scene.trail(scene.finding.origin) + scene.trail(scene.finding.saved)
    for position, site in enumerate(trail):
        document, statement = site.document, site.statement
        stored = [variable for variable in _stored(statement) if is_path(variable)]
        if training := _training_loop(scene, site):
            loop, boundary = training
            if carried := [variable for variable in stored if _is_carried(document, loop, variable)]:
                return Carrier(document, statement, carried, [boundary])
        elif kept := [variable for variable in stored if spelled(variable).startswith("self.")]:
            boundaries = [*_from_outside(scene, trail[position:]), *_inside_method(site, kept)]
            if boundaries and getattr(document.scope(statement), "name", "") != "__init__":
                return Carrier(document, statement, kept, boundaries)
    return None


def added_term(statement: ast.stmt, total: ast.expr, operators: type[ast.operator] | None = None) -> ast.expr | None:
    """`term` in `total += term` and in `total = total + term`."""
    allowed = operators or (ast.Add, ast.Sub)
    term = None
    if isinstance(statement, ast.AugAssign) and isinstance(statement.op, allowed):
        term = statement.value
    elif isinstance(statement, ast.Assign) and isinstance(value := statement.value, ast.BinOp):
        first = value
        # Of `total + a + b` only the fact that it is a sum can be used.
        while operators is None and isinstance(first.op, allowed) and isinstance(first.left, ast.BinOp):
            first = first.left
        if isinstance(first.op, allowed) and spelled(first.left) == spelled(total) and len(mentions(value, total)) == 1:
            term = value.right
    return term if term is not None and assigns(statement, total) and not mentions(term, total) else None


def appended_item(statement: ast.stmt) -> ast.expr | None:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return call.args[0] if isinstance(call, ast.Call) and called_name(call) == "append" and call.args else None


def _stored(statement: ast.stmt) -> list[ast.expr]:
    call = statement.value if isinstance(statement, ast.Expr) else None
    if (owner := receiver(call)) and (is_in_place_name(called_name(call)) or called_name(call) == "append"):
        return [base_of(owner)]
    return [] if isinstance(statement, ast.For) else [base_of(target) for target in targets_of(statement)]


def _training_loop(scene: Scene, site: Site) -> tuple[Loop, Boundary] | None:
    """The innermost loop that holds both this statement and the way to the backward."""
    document = site.document
    for loop in document.loops(site.statement):
        for backward in scene.trail(scene.finding.backward):
            if backward.document is document and loop in document.loops(backward.statement):
                boundary = _step_in(loop, site, backward.statement)
                return (loop, boundary) if boundary else None
    return None


def _step_in(loop: Loop, store: Site, backward: ast.stmt) -> Boundary | None:
    """With gradient accumulation or truncation, a step ends inside an `if`, or a `continue` skips a part of it."""
    document = store.document
    around = [outer for outer in document.surroundings(backward) if outer is not loop and document.within(outer, loop)]
    holder = next((outer for outer in around if isinstance(document.parent(outer), ast.If)), around[-1])
    if isinstance(holder, ast.Return):
        return None
    block = document.block(holder)
    before, after = block[: block.index(holder)], following(document, holder)
    passed = takewhile(
        lambda later: not isinstance(later, ast.Break | ast.Return) and not _skips(document, later, loop), after
    )
    is_every_round = holder is around[-1] or document.within(store.statement, document.parent(holder) or loop)
    is_skipped = any(_skips(document, s, loop) for s in before if document.start(s) > document.start(store.statement))
    return Boundary(document, block[0] if is_every_round and not is_skipped else None, [holder, *passed][-1])


def _skips(document: Document, statement: ast.stmt, loop: Loop) -> bool:
    return any(isinstance(node, ast.Continue) and document.loops(node)[:1] == [loop] for node in ast.walk(statement))


def _is_carried(document: Document, loop: Loop, variable: ast.expr) -> bool:
    """A round of the loop can read what the round before left."""
    for statement in loop.body:
        if reads(statement, variable):
            return not assigns(loop, variable)
        if assigns(statement, variable):
            return False
    # An attribute may be read by a method that the loop calls.
    return not isinstance(variable, ast.Name)


def _from_outside(scene: Scene, trail: list[Site]) -> Iterator[Boundary]:
    """Follows the calls outwards to the training loop, to learn what `self` is called there."""
    owner, location = "self", scene.finding.origin or scene.finding.saved
    # A container such as `nn.Sequential` stands in between, and its entries have no names in the source.
    if location is not None and any(frame.library and frame.function == "forward" for frame in location.stack):
        return
    for callee, caller in pairwise(trail):
        method = getattr(callee.document.scope(callee.statement), "name", "")
        own = [call for call in caller.calls if is_path(call.func) and not caller.document.qualified(call.func)]
        calls = [call for call in own if called_name(call) == method] or own
        if not calls or not (owner == "self" or owner.startswith("self.")):
            return
        instance = receiver(calls[0]) if called_name(calls[0]) == method else calls[0].func
        if instance is None or not is_path(instance):
            return
        owner = spelled(instance) + owner.removeprefix("self")
        if training := _training_loop(scene, caller):
            boundary = training[1]
            yield Boundary(boundary.document, boundary.opening, boundary.closing, owner)
            return


def _inside_method(site: Site, variables: list[ast.expr]) -> Iterator[Boundary]:
    method = site.document.scope(site.statement)
    for statement in method.body if isinstance(method, Function) else ():
        if any(reads(statement, variable) for variable in variables):
            yield Boundary(site.document, statement, None)
            return
