"""A value that depends on parameters is computed in each forward, not once."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.training import without_retain_graph
from inplace_lens.fixes.scene import Scene, Site
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document, Function, last_line
from inplace_lens.fixes.syntax.editing import Change
from inplace_lens.fixes.syntax.expressions import base_of, brief, last_name, reads, spelled, targets_of
from inplace_lens.fixes.syntax.flow import feeding, preceding, used
from inplace_lens.fixes.syntax.variables import parameters


def propose(scene: Scene) -> Iterator[Draft]:
    for site in [*scene.trail(scene.finding.origin)[:1], *scene.trail(scene.finding.saved)]:
        kept = [base_of(target) for target in targets_of(site.statement)]
        changes = _without_guard(site, kept) or _out_of_constructor(site, kept) or _without_decorator(site)
        if changes:
            yield Draft(
                "stop-caching",
                f"Compute {brief(kept[0]) if kept else 'the value'} each time instead of keeping it",
                [*changes, *without_retain_graph(scene)],
                Fit.BEST,
                caveat="The value now follows the parameters as they learn.",
                intent=Intent.FORGETS,
            )
            return


def cache_guard(document: Document, store: ast.stmt, kept: Sequence[ast.expr]) -> ast.If | None:
    """The `if` that skips the store while an earlier value is there. State that builds on itself is no cache."""
    names = {spelled(variable) for variable in kept}
    earlier = preceding(document, store)
    if any(used(getattr(s, "value", None) or s) & names for s in [*feeding(earlier, used(store) - names), store]):
        return None
    around = [outer for outer in document.surroundings(store) if isinstance(outer, ast.If) and store in outer.body]
    exits = [s for s in earlier if isinstance(s, ast.If) and isinstance(s.body[-1], ast.Return) and not s.orelse]
    return next((guard for guard in [*around, *exits] if _asks_about(guard.test, names)), None)


def _asks_about(test: ast.expr, names: set[str]) -> bool:
    attributes = {f"self.{node.value!s}" for node in ast.walk(test) if isinstance(node, ast.Constant)}
    return bool(names & (used(test) | attributes))


def _without_guard(site: Site, kept: list[ast.expr]) -> list[Change]:
    document = site.document
    guard = cache_guard(document, site.statement, kept)
    if guard is None:
        return []
    if site.statement not in guard.body:
        return [editing.delete(document, [guard])]
    changes = editing.unwrap(document, guard)
    if guard.orelse:
        changes.append(editing.delete_lines(document, last_line(guard.body[-1]) + 1, last_line(guard)))
    return changes


def _out_of_constructor(site: Site, kept: list[ast.expr]) -> list[Change]:
    document, statement = site.document, site.statement
    constructor, owner = document.scope(statement), document.enclosing(statement, ast.ClassDef)
    if owner is None or getattr(constructor, "name", "") != "__init__" or len(kept) != 1:
        return []
    local = {name for name in used(statement) if not name.startswith("self")}
    steps = [
        *feeding([s for s in preceding(document, statement) if not spelled(s).startswith("self.")], local),
        statement,
    ]
    # The constructor's arguments are out of reach elsewhere.
    if not spelled(kept[0]).startswith("self.") or any(used(s) & set(parameters(constructor)[1:]) for s in steps):
        return []
    methods = [method for method in owner.body if isinstance(method, Function) and method is not constructor]
    firsts = [next((s for s in method.body if reads(s, kept[0])), None) for method in methods]
    return [editing.copy_before(document, steps, first) for first in firsts if first is not None]


def _without_decorator(site: Site) -> list[Change]:
    document, function = site.document, site.document.scope(site.statement)
    for decorator in getattr(function, "decorator_list", ()):
        name = last_name(decorator)
        if name == "cached_property":
            return [editing.replace(document, decorator, "property")]
        if name in ("lru_cache", "cache"):
            return [editing.delete_lines(document, decorator.lineno, last_line(decorator))]
    return []
