"""`torch.tensor([a, b])` copies numbers; `torch.stack([a, b])` keeps their graphs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.reconnect import uncut
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.editing import TORCH, Change
from inplace_lens.fixes.syntax.expressions import called_name, calls_in, is_path, keyword, mentions, terms_of
from inplace_lens.fixes.syntax.flow import produced, used
from inplace_lens.fixes.syntax.variables import defined_value, is_number

_COPYING = ("tensor", "Tensor", "FloatTensor", "DoubleTensor", "as_tensor")


def propose(scene: Scene) -> Iterator[Draft]:
    site = scene.cause
    if site is None:
        return
    document = site.document
    copies = [call for call in [*site.calls, *calls_in(site.statement)] if _is_copy(document, call)]
    uncuts: list[Change] = []
    if not copies:
        # The cut is the `.item()` that fills a list, and the copy comes later.
        later = [call for call in calls_in(document.scope(site.statement)) if _is_copy(document, call)]
        copies = [call for call in later if used(call.args[0]) & produced(site.statement)]
        uncuts = [editing.keep_only(document, node, inner) for node in site.calls[:1] if (inner := uncut(node))]
    for call in copies[:1]:
        data = call.args[0]
        source = defined_value(document, data) if is_path(data) else data
        is_list = isinstance(source, ast.List | ast.Tuple | ast.ListComp) or _is_used_as_list(document, data)
        is_tensor = isinstance(source, ast.BinOp) or uncut(data) is not None
        if not is_tensor:
            yield _draft("Use `torch.stack`, which keeps the graphs", document, call, _stacked(document, data), uncuts)
        if not is_list:
            text = _with_graphs(document, data)
            yield _draft("Use the tensor itself, not a copy of its numbers", document, call, text, uncuts)


def _draft(title: str, document: Document, call: ast.Call, text: str, others: list[Change]) -> Draft:
    moves = ", ".join(document.text(found) for name in ("device", "dtype") if (found := keyword(call, name)))
    changes = [editing.replace(document, call, f"{text}.to({moves})" if moves else text), *others]
    caveat = "Gradients now pass through these values."
    return Draft("stack-tensors", title, changes, Fit.BEST, caveat=caveat, intent=Intent.CHANGES)


def _with_graphs(document: Document, value: ast.expr) -> str:
    """`(a + 2 * b)` for `a.item() + 2 * b.item()`."""
    if not isinstance(value, ast.BinOp):
        return editing.operand_text(document, uncut(value) or value)
    text, start = document.text(value), document.start(value)
    for term in reversed(terms_of(value)):
        if inner := uncut(term):
            before, after = text[: document.start(term) - start], text[document.end(term) - start :]
            text = before + editing.operand_text(document, inner) + after
    return f"({text})"


def _is_used_as_list(document: Document, data: ast.expr) -> bool:
    users = (document.parent(use) for use in mentions(document.scope(data), data))
    return any(isinstance(user, ast.comprehension | ast.For) or getattr(user, "attr", "") == "append" for user in users)


def _is_copy(document: Document, call: ast.Call) -> bool:
    is_torch = document.qualified(call.func).startswith("torch.")
    return is_torch and called_name(call) in _COPYING and len(call.args) == 1 and bool(used(call.args[0]))


def _stacked(document: Document, data: ast.expr) -> str:
    if isinstance(data, ast.ListComp) and (inner := uncut(data.elt)) and not mentions(data.generators[0], data.elt):
        return f"{TORCH}.stack({document.text(data).replace(document.text(data.elt), document.text(inner), 1)})"
    if not isinstance(data, ast.List | ast.Tuple):
        return f"{TORCH}.stack({document.text(data)})"
    items = [_item(document, item) for item in data.elts]
    is_unchanged = items == [document.text(item) for item in data.elts]
    return f"{TORCH}.stack({document.text(data) if is_unchanged else '[' + ', '.join(items) + ']'})"


def _item(document: Document, item: ast.expr) -> str:
    if isinstance(item, ast.List | ast.Tuple):
        return _stacked(document, item)
    if uncut(item) is None and is_number(document, item):
        return f"{TORCH}.tensor({document.text(item)})"
    return document.text(uncut(item) or item)
