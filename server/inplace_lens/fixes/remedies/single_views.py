"""Views that come one at a time may be written, unlike those of `chunk`, `split`, `unbind` or iteration."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.document import Document
from inplace_lens.fixes.syntax.expressions import (
    assigns,
    base_of,
    brief,
    called_name,
    calls_in,
    is_path,
    keyword,
    mentions,
    receiver,
    spelled,
)
from inplace_lens.fixes.syntax.variables import fresh_name


def propose(scene: Scene) -> Iterator[Draft]:
    if scene.origin is None:
        return
    document, statement = scene.origin.document, scene.origin.statement
    header = statement.iter if isinstance(statement, ast.For) else statement
    index = fresh_name(document, "i")
    rewrites: list[tuple[ast.expr, str | None]] = [
        (call, _from_call(document, call, index)) for call in calls_in(header, "chunk", "split", "unbind")
    ]
    if not rewrites and scene.write is not None and (tensor := _iterated(statement, scene.write.base)):
        name = document.text(tensor)
        rewrites = [(tensor, f"[{name}[{index}] for {index} in range(len({name}))]")]
    for node, text in rewrites[:1]:
        if text is not None:
            yield Draft(
                "single-views",
                f"Take the views of {brief(base_of(receiver(node) or node))} one at a time, which allows writes",
                [editing.replace(document, node, text)],
                Fit.GOOD,
                caveat="The write reaches the whole tensor, and anything that saved it.",
            )


def _from_call(document: Document, call: ast.Call, index: str) -> str | None:
    owner = receiver(call)
    arguments = list(call.args) if document.qualified(call.func) or owner is None else [owner, *call.args]
    name = called_name(call)
    named_dim = keyword(call, "dim")
    if len(arguments) < (1 if name == "unbind" else 2) or len(call.keywords) > (named_dim is not None):
        return None
    tensor, rest = editing.operand_text(document, arguments[0]), arguments[1 if name == "unbind" else 2 :]
    dim = spelled(named_dim.value if named_dim else rest[0]) if named_dim or rest else "0"
    if not is_path(arguments[0]):
        return None
    if name == "unbind":
        return f"[{tensor}.select({dim}, {index}) for {index} in range({tensor}.size({dim}))]"
    sizes = arguments[1]
    if isinstance(sizes, ast.List | ast.Tuple):
        ends = (" + ".join(map(spelled, sizes.elts[:count])) for count in range(1, len(sizes.elts)))
        return f"{tensor}.tensor_split([{', '.join(ends)}], {dim})"
    size = editing.operand_text(document, sizes)
    if name == "chunk":
        # The two agree on halves of any length, and on other parts only where those are equal.
        return f"{tensor}.tensor_split({size}, {dim})"
    return f"{tensor}.tensor_split(list(range({size}, {tensor}.size({dim}), {size})), {dim})"


def _iterated(statement: ast.stmt, item: ast.expr) -> ast.expr | None:
    """The tensor from which a loop or an unpacking takes `item`."""
    if not assigns(statement, item):
        return None
    if isinstance(statement, ast.Assign):
        return statement.value if is_path(statement.value) else None
    if not isinstance(statement, ast.For):
        return None
    target, source = statement.target, statement.iter
    while (
        isinstance(target, ast.Tuple) and isinstance(source, ast.Call) and called_name(source) in ("zip", "enumerate")
    ):
        sources = source.args if called_name(source) == "zip" else [source, *source.args[:1]]
        pairs = [pair for pair in zip(target.elts, sources, strict=False) if mentions(pair[0], item)]
        if not pairs or pairs[0][1] is source:
            return None
        target, source = pairs[0]
    return source if is_path(source) else None
