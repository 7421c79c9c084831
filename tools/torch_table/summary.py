"""Observations of one operation, folded into a small decision tree over its arguments."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from tools.torch_table.probe import Observation

USUALLY = 0.75
DEEPEST_TREE = 4
# Facts that only sharpen shapes and types: kept where they always hold, never worth a branch.
_DETAILS = ("rank", "pointwise", "integral", "itself", "overlap")
_ABOUT_STATE = ("parameter", "buffer")

Row = tuple[dict[str, str], Observation]


def summarise(rows: list[Row], defaults: dict[str, str]) -> dict[str, Any]:
    entry = {"facts": _tree(_only(rows, state=False), defaults, DEEPEST_TREE)}
    if state := _tree(_only(rows, state=True), defaults, DEEPEST_TREE):
        entry["state"] = state
    return entry


def _only(rows: list[Row], state: bool) -> list[Row]:
    return [
        (features, Observation(frozenset(f for f in seen.facts if f.startswith(_ABOUT_STATE) == state), seen.present))
        for features, seen in rows
    ]


def _tallies(rows: list[Row]) -> dict[str, tuple[int, int]]:
    """For each fact: the samples where it held, and those where it could have."""
    tallies = {}
    for fact in sorted(set().union(*(seen.facts for _, seen in rows))):
        verb, *words = fact.split()
        about_results = verb in ("returns", "fields", *_ABOUT_STATE)
        slots = set() if about_results else {word for word in words if not (word[0] == "r" and word[1:].isdigit())}
        held = sum(fact in seen.facts for _, seen in rows)
        tallies[fact] = held, sum(slots <= seen.present for _, seen in rows)
    return tallies


def _disagreement(rows: list[Row]) -> float:
    return sum(
        held * (possible - held) / possible
        for fact, (held, possible) in _tallies(rows).items()
        if not fact.startswith(_DETAILS)
    )


def _tree(rows: list[Row], defaults: dict[str, str], depth: int) -> Any:
    before = _disagreement(rows)
    splits = []
    for slot in sorted({slot for features, _ in rows for slot in features}) if before and depth else ():
        groups = defaultdict(list)
        for row in rows:
            groups[row[0].get(slot, "None")].append(row)
        # A feature with a value for nearly every sample (an einsum equation) explains nothing.
        if 1 < len(groups) <= 8 and (len(groups) <= 3 or len(groups) * 2 <= len(rows)):
            splits.append((sum(map(_disagreement, groups.values())), len(groups), slot, groups))
    if splits:
        after, _, slot, groups = min(splits, key=lambda split: split[:3])
        if after < 0.95 * before:
            cases = {value: _tree(group, defaults, depth - 1) for value, group in sorted(groups.items())}
            return {"on": slot, "default": defaults.get(slot, "None"), "cases": cases}
    return _leaf(rows)


def _leaf(rows: list[Row]) -> str:
    """The facts, separated by ";". One that only usually holds ends in "~", and a rarer one in "?"."""
    facts = []
    for fact, (held, possible) in _tallies(rows).items():
        if held == possible:
            facts.append(fact)
        elif not fact.startswith(_DETAILS):
            facts.append(fact + ("~" if held >= USUALLY * possible else "?"))
    return ";".join(facts)
