"""State that is carried into the next step keeps its value and leaves its graph behind."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from inplace_lens.fixes.drafts import Draft, Fit
from inplace_lens.fixes.model import Intent
from inplace_lens.fixes.remedies.carrying import Boundary, Carrier, appended_item, find_carrier
from inplace_lens.fixes.remedies.stop_caching import cache_guard
from inplace_lens.fixes.remedies.training import without_retain_graph
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import brief, called_name, is_constant, is_path
from inplace_lens.fixes.syntax.variables import assigned_value

_TENSOR = "{0}.detach()"
_TUPLE = "tuple(part.detach() for part in {0})"
_LIST = "[part.detach() for part in {0}]"
_DICT = "{{key: part.detach() for key, part in {0}.items()}}"


def propose(scene: Scene) -> Iterator[Draft]:
    carrier = find_carrier(scene)
    if carrier is None or (appended_item(carrier.statement) and not carrier.may_be_history):
        return
    is_cache = cache_guard(carrier.document, carrier.statement, carrier.variables) is not None
    if not is_cache:
        yield from _between_steps(scene, carrier)
    yield from _when_stored(scene, carrier, is_cache)


def _between_steps(scene: Scene, carrier: Carrier) -> Iterator[Draft]:
    is_sum = carrier.sums_from_nothing(carrier.variables[0])
    caveat = "Gradients now stop at the start of each step."
    for boundary in carrier.boundaries:
        for rank, form in enumerate(_forms(scene, carrier)):
            names = " and ".join(f"`{boundary.name_of(variable)}`" for variable in carrier.variables)
            lines = "\n".join(_detachment(carrier, boundary, variable, form) for variable in carrier.variables)
            change, place = boundary.insert(lines, at_opening=False)
            yield Draft(
                "detach-state",
                f"Detach {'' if form == _TENSOR else 'the parts of '}{names} between steps, {place}",
                [change, *without_retain_graph(scene)],
                Fit.FALLBACK if is_sum or rank else Fit.BEST,
                caveat="If this is a sum of losses, it goes on including those of earlier steps." if is_sum else caveat,
                intent=Intent.FORGETS,
                guess=is_sum,
            )


def _when_stored(scene: Scene, carrier: Carrier, is_cache: bool) -> Iterator[Draft]:
    """For a running statistic or a memory, not even the present step's gradient is meant to pass."""
    statement, document = carrier.statement, carrier.document
    value = appended_item(statement)
    if isinstance(statement, ast.Assign | ast.AugAssign) and not carrier.sums_from_nothing(carrier.variables[0]):
        # The result of a call is a recurrent layer's state, which must pass gradients within its step.
        is_kept = is_cache or isinstance(statement.value, ast.BinOp) or is_path(statement.value)
        value = statement.value if is_kept else None
    if value is not None and not isinstance(value, ast.Tuple | ast.List | ast.Dict):
        yield Draft(
            "detach-stored",
            f"Detach what is stored in {brief(carrier.variables[0])}",
            [*editing.call_method(document, value, "detach()"), *without_retain_graph(scene)],
            caveat="No gradient passes through the stored value, not even in the step that computes it.",
            intent=Intent.CHANGES,
        )


def _detachment(carrier: Carrier, boundary: Boundary, variable: ast.expr, form: str) -> str:
    name, start = boundary.name_of(variable), carrier.initial_value(variable)
    line = f"{name} = {form.format(name)}"
    if boundary.closing is not None or not isinstance(start, ast.Constant):
        return line
    test = f"{name} is not None" if is_constant(start, None) else f"{editing.TORCH}.is_tensor({name})"
    return f"if {test}:\n{boundary.document.indent_unit}{line}"


def _forms(scene: Scene, carrier: Carrier) -> list[str]:
    """How the state may be packed, likeliest first."""
    if len(carrier.variables) > 1:
        return [_TENSOR]
    variable, statement = carrier.variables[0], carrier.statement
    start = carrier.initial_value(variable)
    value = assigned_value(statement, variable) if isinstance(statement, ast.Assign) else None
    for known in (value, start):
        if isinstance(known, ast.List | ast.ListComp) or (
            isinstance(known, ast.BinOp) and isinstance(known.left, ast.List)
        ):
            return [_LIST]
        if isinstance(known, ast.Dict | ast.DictComp):
            return [_DICT]
        if isinstance(known, ast.Tuple):
            return [_TUPLE]
    is_arithmetic = isinstance(value, ast.BinOp) or isinstance(statement, ast.AugAssign)
    if is_arithmetic or called_name(start).startswith(("zeros", "rand", "new_")):
        return [_TENSOR]
    model = "".join(site.document.source.text for site in scene.trail(scene.finding.saved)).lower()
    if "lstm" in model:
        return [_TUPLE, _TENSOR]
    return [_TENSOR] if "nn.gru" in model or "nn.rnn" in model else [_TENSOR, _TUPLE]
