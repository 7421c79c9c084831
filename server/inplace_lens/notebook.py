"""`%load_ext inplace_lens`: traces an IPython session, and explains each finding under the cell that met it."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import replace
from typing import Any

from inplace_lens import trace
from inplace_lens.findings import Finding, UserError

MAGIC = "inplace_lens"
_loaded: dict[int, contextlib.ExitStack] = {}


def load(shell: Any, thorough: bool = False) -> None:
    unload(shell)
    with contextlib.ExitStack() as cleanup:
        try:
            block = cleanup.enter_context(trace(thorough=thorough, quiet=True))
        except UserError as error:
            print(f"inplace-lens: {error}", file=sys.stderr)
            return
        from inplace_lens.tracer.block import print_finding, print_notice
        from inplace_lens.tracer.recording.files import forget_texts

        told: set[str] = set()

        def explain_findings(_result: object) -> None:
            for finding in block.take():
                print_finding(_with_cells_to_rerun(finding))
            for notice in block.report().notices:
                if notice not in told:
                    told.add(notice)
                    print_notice(notice)
            forget_texts()

        shell.events.register("post_run_cell", explain_findings)
        cleanup.callback(shell.events.unregister, "post_run_cell", explain_findings)
        _loaded[id(shell)] = cleanup.pop_all()
    shell.register_magic_function(lambda line: _set_level(shell, line.strip()), "line", MAGIC)


def unload(shell: Any) -> None:
    if cleanup := _loaded.pop(id(shell), None):
        cleanup.close()


def _set_level(shell: Any, level: str) -> None:
    if level in ("default", "thorough"):
        load(shell, thorough=level == "thorough")
    else:
        print(f"Usage: %{MAGIC} default | thorough", file=sys.stderr)


def _with_cells_to_rerun(finding: Finding) -> Finding:
    """The kernel still holds the spoilt graph, so rerunning only the mended cell fails in the same way."""
    points = (finding.origin, finding.made, finding.saved, finding.cause, finding.backward)
    # Each cell that defines a function on the way must be rerun too, if that is where the fix goes.
    cells = {cell for point in points if point for cell in (point.cell, *(f.cell for f in point.stack)) if cell}
    if len(cells) < 2:
        return finding
    listed = ", ".join(f"In [{cell}]" for cell in sorted(cells))
    note = f"after the fix, rerun {listed} in this order: the kernel still holds the tensors from before it"
    return replace(finding, notes=(*finding.notes, note))
