"""From the sites of a run to findings, and how sure each one is."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from inplace_lens.analysis.interpreter.heap import Guard
from inplace_lens.analysis.interpreter.run import Run
from inplace_lens.analysis.interpreter.values import Site
from inplace_lens.analysis.pytorch.graph import Confidence, Save, Write
from inplace_lens.analysis.pytorch.tensor import Tensor
from inplace_lens.findings import Finding, Frame, Kind, Location, Severity, TensorInfo

_SEVERITIES = {Confidence.HINT: Severity.HINT, Confidence.WARNING: Severity.WARNING, Confidence.ERROR: Severity.ERROR}
_LONGEST_NAME = 60


class Reporter:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._best: dict[tuple[Kind, ast.AST], tuple[Confidence, bool]] = {}
        self.findings: list[Finding] = []

    def report(
        self,
        kind: Kind,
        cause: Site,
        confidence: Confidence,
        details: Callable[[], dict[str, Any]],
        fuller: bool = False,
    ) -> bool:
        """Returns whether it is an error or a warning. `details` gives `message`, `label` and the other fields.

        A cause is reported again only with more confidence, or with a `fuller` story.
        """
        if not self._run.as_script:
            confidence = min(confidence, Confidence.WARNING)
        if not self._run.expects_error and (confidence, fuller) > self._best.get((kind, cause.node), (-1, False)):
            self._best[kind, cause.node] = confidence, fuller
            fields = details()
            fields["cause"] = locate(cause, fields.pop("label"))
            fields["notes"] = tuple(filter(None, fields.get("notes", ())))
            self.findings.append(Finding(kind, _SEVERITIES[confidence], **fields))
        return confidence > Confidence.HINT

    def paths_meet(self, *guards: Guard) -> Confidence | None:
        """How surely events under these conditions happen in one run; None if they never do."""
        needed = Guard().union(*guards)
        if not needed:
            return Confidence.ERROR
        if any(-literal in needed for literal in needed):
            return None
        # When one event implies the others, it fails whenever it happens. Unrelated conditions may exclude each other.
        return Confidence.WARNING if needed in guards and needed.isdisjoint(self._run.unlikely) else Confidence.HINT

    def on_this_path(self, *limits: Confidence) -> Confidence:
        return min(self.paths_meet(self._run.guard) or Confidence.HINT, *limits)


def locate(site: Site, label: str = "") -> Location:
    stack = tuple(_frames(site))
    node, first = site.node, stack[0]
    source = site.frame.unit.source
    line = source.line_of(first)
    whole = source.locate(line, first.column, node.end_lineno, first.end_column or 1)
    return replace(whole, function=first.function, label=label, stack=stack)


def locate_if(site: Site | None, label: str = "") -> Location | None:
    return locate(site, label) if site is not None and site.node is not None else None


def _frames(site: Site | None) -> Iterator[Frame]:
    while site is not None and site.node is not None:
        node, source = site.node, site.frame.unit.source
        line, offset = node.lineno, node.col_offset
        callee = node.func if isinstance(node, ast.Call) else None
        if isinstance(callee, ast.Attribute) and callee.end_lineno not in (None, line):
            # In a chain of calls over several lines, Python too points at the method's own line.
            line, offset = callee.end_lineno, (callee.end_col_offset or 0) - len(callee.attr.encode())
        cell, first = source.in_cell(line)
        column, end_column = source.column_of(line, offset), source.column_of(node.end_lineno, node.end_col_offset)
        function = site.frame.function.name if site.frame.function else "<module>"
        yield Frame(source.path, first, column, first + node.end_lineno - line, end_column, cell, function)
        site = site.frame.caller


def spelling(node: ast.AST | None) -> str | None:
    text = ast.unparse(node) if node is not None else None
    return text if text and len(text) <= _LONGEST_NAME else None


def quoted(node: ast.AST | None, otherwise: str) -> str:
    text = spelling(node)
    return f"`{text}`" if text else otherwise


def written_name(write: Write) -> str:
    return quoted(write.spelled, "a parameter" if write.tensor.owner.parameter else "the tensor")


def write_label(write: Write) -> str:
    if write.updates_model:
        return "the parameters are changed in place"
    if write.operation == "backward":
        return "backward adds to the existing `.grad` in place"
    return f"{written_name(write)} is changed in place"


def saved_location(save: Save) -> Location:
    callee = spelling(save.site.node.func) if isinstance(save.site.node, ast.Call) else None
    own_name = callee is None or callee.endswith(save.saver) or not save.saver[:1].isupper()
    saver = f"`{save.saver}`" if own_name else f"`{callee}` ({save.saver})"
    owner = save.tensor.owner
    state = "its weight" if owner.parameter else "its buffer" if owner.buffer else "its input"
    return locate(save.site, f"{saver} keeps {'its result' if save.is_result else quoted(save.spelled, state)}")


def tensor_story(tensor: Tensor, spelled: ast.AST | None, save: Save | None = None) -> dict[str, Any]:
    """The fields `tensor`, `made` and `views`."""
    name, saved_name = spelling(spelled), spelling(save.spelled) if save else None
    parameter = tensor.owner.parameter or (save is not None and save.tensor.owner.parameter)
    views = dict.fromkeys((*(save.tensor.views if save else ()), *tensor.views))
    return {
        "tensor": TensorInfo(name, saved_name if saved_name != name else None, parameter=parameter),
        "made": locate_if(tensor.storage.made),
        "views": tuple(locate(site) for site in views),
    }


def hint_note(doubt: str | None) -> str | None:
    return f"this is only a hint: {doubt}" if doubt else None
