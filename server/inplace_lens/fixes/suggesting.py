"""Asks each remedy that suits a finding, and ranks the answers."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from dataclasses import replace

from inplace_lens.findings import Finding
from inplace_lens.fixes.applying import conflict
from inplace_lens.fixes.drafts import Draft, Fit, build_fix
from inplace_lens.fixes.model import Edit, Fix
from inplace_lens.fixes.syntax.editing import Unfixable
from inplace_lens.sources import Loader


def suggest_fixes(finding: Finding, load: Loader) -> list[Fix]:
    """Best first. Reads source and runs nothing."""
    # Imported late, since the editor's first squiggle waits for this package and needs no remedy.
    from inplace_lens.fixes.remedies import REMEDIES
    from inplace_lens.fixes.scene import Scene

    scene = Scene(finding, load)
    drafts: list[Draft] = []
    for remedy in REMEDIES[finding.kind]:
        # What a remedy proposed before it met a layout it cannot keep still stands.
        with contextlib.suppress(Unfixable, RecursionError):
            for draft in remedy.propose(scene):
                drafts.append(draft)
    fixes: dict[tuple[Edit, ...], Fix] = {}
    if any(draft.fit is Fit.BEST for draft in drafts):
        drafts = [draft for draft in drafts if draft.fit is not Fit.LAST_RESORT]
    for draft in sorted(drafts, key=lambda draft: (draft.fit, draft.fit is not Fit.BEST and not draft.safe)):
        with contextlib.suppress(Unfixable):
            fix = _naming_file(build_fix(draft), finding)
            fixes.setdefault(fix.edits, fix)
    return list(fixes.values())


def _naming_file(fix: Fix, finding: Finding) -> Fix:
    """A title's line numbers would otherwise be taken for those of the file with the cause."""
    path = fix.edits[0].path
    if finding.primary is None or path == finding.primary.path:
        return fix
    return replace(fix, title=f"{fix.title} (in {os.path.basename(path)})")


def safe_fixes(findings: Iterable[Finding], load: Loader) -> list[Fix]:
    """At most one fix for each finding, all safe without a run, and all applicable together."""
    chosen: list[Fix] = []
    for finding in findings:
        fix = next((fix for fix in suggest_fixes(finding, load) if fix.safe), None)
        if fix is not None and not any(fix.edits == other.edits or conflict(fix, other) for other in chosen):
            chosen.append(fix)
    return chosen
