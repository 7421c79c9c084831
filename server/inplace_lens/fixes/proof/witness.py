"""The values that a forbidden write would give if torch allowed it.

There is no reference for such a program, but a fix should still compute what was written. The witness makes the
write through `.data`. Only its loss is used, and it is never offered as a fix.
"""

from __future__ import annotations

import ast

from inplace_lens.findings import Finding, Kind
from inplace_lens.fixes.drafts import Draft, build_fix
from inplace_lens.fixes.proof.trials import Program
from inplace_lens.fixes.scene import Scene
from inplace_lens.fixes.syntax import editing
from inplace_lens.fixes.syntax.expressions import is_path
from inplace_lens.fixes.syntax.writes import Form


def witness_for(finding: Finding, program: Program) -> Program | None:
    write = Scene(finding, program.load).write if finding.kind in (Kind.LEAF_WRITE, Kind.VIEW_WRITE) else None
    if write is None or not is_path(write.target):
        return None
    tensor = write.target.value if write.form is Form.ITEM and isinstance(write.target, ast.Subscript) else write.target
    return program.with_fix(build_fix(Draft("witness", "", [editing.suffix(write.document, tensor, ".data")])))
