"""Asks each remedy that suits a finding, and ranks the answers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from inplace_lens.findings import Finding
from inplace_lens.fixes.applying import conflict
from inplace_lens.fixes.drafts import Draft, build_fix
from inplace_lens.fixes.model import Edit, Fix
from inplace_lens.fixes.remedies import REMEDIES
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax.editing import Unfixable
from inplace_lens.sources import Loader


def suggest_fixes(finding: Finding, load: Loader) -> list[Fix]:
    """Best first. Reads source and runs nothing."""
    scene = Scene(finding, load)
    drafts: list[Draft] = []
    for remedy in REMEDIES[finding.kind]:
        # What a remedy proposed before it met a layout it cannot keep still stands.
        with contextlib.suppress(Unfixable, RecursionError):
            for draft in remedy.propose(scene):
                drafts.append(draft)
    fixes: dict[tuple[Edit, ...], Fix] = {}
    for draft in sorted(drafts, key=lambda draft: draft.fit):
        with contextlib.suppress(Unfixable):
            fix = build_fix(draft)
            fixes.setdefault(fix.edits, fix)
    return list(fixes.values())


def safe_fixes(findings: Iterable[Finding], load: Loader) -> list[Fix]:
    """At most one fix for each finding, all safe without a run, and all applicable together."""
    chosen: list[Fix] = []
    for finding in findings:
        fix = next((fix for fix in suggest_fixes(finding, load) if fix.safe), None)
        if fix is not None and not any(fix.edits == other.edits or conflict(fix, other) for other in chosen):
            chosen.append(fix)
    return chosen
