"""Arithmetic and comparison. Constants are folded, so that flags and loop counters decide their branches."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from inplace_lens.analysis.interpreter.classes import Class, Instance
from inplace_lens.analysis.interpreter.containers import MOST_ITEMS, Dictionary, Sequence, collect
from inplace_lens.analysis.interpreter.heap import MISSING
from inplace_lens.analysis.interpreter.imports import External
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import CONSTANTS, LONGEST_TEXT, NUMBERS, Unknown, Value, truth_of

# The word in the operator's special method: "add" for __add__, __radd__ and __iadd__.
WORDS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
    ast.LShift: "lshift", ast.RShift: "rshift", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le",
    ast.Gt: "gt", ast.GtE: "ge", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
}  # fmt: skip
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_FOLD: dict[str, Callable[..., Any]] = {word: getattr(operator, f"__{word}__") for word in WORDS.values()}
_OPPOSITES = {"ne": "eq", "ge": "lt", "gt": "le"}
_LARGEST_NUMBER = 2**63


def binary(run: Run, word: str, left: Any, right: Any, in_place: bool = False) -> Any:
    if not isinstance(left, Value) and not isinstance(right, Value):
        return _fold(word, left, right)
    if type(left) is Sequence or type(right) is Sequence:
        result = _sequence_operation(run, word, left, right, in_place)
        if result is not MISSING:
            return result
    if word == "or" and isinstance(right, (External, Class)) and isinstance(left, (External, Class, Sequence)):
        # A union of types is as good as a tuple of them to `isinstance`.
        return Sequence(run, (*(left.items if isinstance(left, Sequence) else [left]), right), True)
    if isinstance(left, Dictionary) and word == "or":
        merged = left if in_place else Dictionary(run, dict(left.fields), left.open)
        merged.update(run, right)
        return merged
    for owner, other, prefixes in ((left, right, ("i", "") if in_place else ("",)), (right, left, ("r",))):
        for prefix in prefixes if isinstance(owner, Instance) else ():
            result = owner.invoke(run, f"__{prefix}{word}__", [other])
            if result is not MISSING:
                return result
    return run.world.operate(word, left, right, in_place)


def _fold(word: str, left: Any, right: Any) -> Any:
    if isinstance(left, NUMBERS) and isinstance(right, NUMBERS):
        if word in ("pow", "lshift") and abs(right) > 64:
            return Unknown(kind=float)
    elif word in ("mul", "mod"):
        return Unknown(kind=str)
    try:
        result = _FOLD[word](left, right)
    except (ArithmeticError, TypeError, ValueError):
        return Unknown()
    too_long = isinstance(result, (str, bytes)) and len(result) > LONGEST_TEXT
    too_large = isinstance(result, int) and abs(result) > _LARGEST_NUMBER
    return Unknown(kind=type(result)) if too_long or too_large else result


def _sequence_operation(run: Run, word: str, left: Any, right: Any, in_place: bool) -> Any:
    if word == "add" and type(left) is Sequence:
        more = collect(run, right)
        items, open = left.items + more.items, left.open or more.open
        if in_place and not left.is_tuple:
            left.replace(run, items, open)
            return left
        return Sequence(run, items, left.is_tuple, open)
    if word == "mul":
        repeated, count = (left, right) if type(left) is Sequence else (right, left)
        if isinstance(count, int):
            return Sequence(run, repeated.items * min(count, MOST_ITEMS + 1), repeated.is_tuple, repeated.open)
        if isinstance(count, Unknown) and count.tensor is None:
            return Sequence(run, repeated.items * 2, repeated.is_tuple, open=True)
    return MISSING


def negation(run: Run, value: Any) -> Any:
    truth = truth_of(run, value)
    if isinstance(truth, bool):
        return not truth
    opposite = Unknown(kind=bool)
    opposite.literal = -run.literal_of(truth)
    return opposite


def compare(run: Run, op: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, (ast.Is, ast.IsNot)):
        same = _identical(left, right)
        return same if isinstance(op, ast.Is) else negation(run, same)
    if isinstance(op, (ast.In, ast.NotIn)):
        if isinstance(right, Value):
            found = right.contains(run, left)
        else:
            found = left in right if isinstance(left, str) and isinstance(right, str) else Unknown(kind=bool)
        return found if isinstance(op, ast.In) else negation(run, found)
    word = WORDS[type(op)]
    if isinstance(left, (External, Class)) and isinstance(right, (External, Class)) and word in ("eq", "ne"):
        return (left == right) == (word == "eq")
    if isinstance(left, Unknown) and left.tensor is None and isinstance(right, CONSTANTS):
        if word in _OPPOSITES:
            return negation(run, _compare_unknown(left, _OPPOSITES[word], right))
        return _compare_unknown(left, word, right)
    return binary(run, word, left, right)


def _compare_unknown(left: Unknown, word: str, right: Any) -> Any:
    if isinstance(right, NUMBERS) and abs(right) != math.inf:
        if right < left.at_least or (word == "lt" and right == left.at_least):
            return False
        if right > left.at_most or (word == "le" and right == left.at_most):
            return word != "eq"
    # Of an unknown that may be a tensor, the answer may be a mask.
    return left.ask((word, right), bool if left.kind or not isinstance(right, NUMBERS) else None)


def _identical(left: Any, right: Any) -> Any:
    if left is right:
        return True
    unknown, other = (left, right) if isinstance(left, Unknown) else (right, left)
    if isinstance(unknown, Unknown):
        if other is None and unknown.kind is not None:
            return False
        return unknown.ask(("is", other)) if isinstance(other, CONSTANTS) else Unknown(kind=bool)
    return type(left) is type(right) and isinstance(left, (*CONSTANTS, External)) and left == right
