"""Fixes as workspace edits. One edit is one undo step, however many files and cells it spans."""

from __future__ import annotations

from collections.abc import Iterable

from lsprotocol import types

from inplace_lens.fixes import Edit, Fix
from inplace_lens.lsp.workspace.documents import Buffer, Documents, try_load
from inplace_lens.lsp.workspace.positions import position_of


def workspace_edit(fixes: Iterable[Fix], documents: Documents, versioned: bool) -> types.WorkspaceEdit | None:
    """None if a text has changed since a fix was made for it, or if the editor cannot reach it."""
    edits: dict[Edit, None] = {}
    for fix in fixes:
        sources = {path: try_load(documents.load, path) for path in fix.digests}
        if any(source is None or source.digest != fix.digests[path] for path, source in sources.items()):
            return None
        # Two fixes may add the same import.
        edits.update(dict.fromkeys(fix.edits))
    changes: dict[Buffer, list[types.TextEdit]] = {}
    for edit in edits:
        buffer, source = documents.buffer_at(edit.path, edit.cell), try_load(documents.load, edit.path)
        if buffer is None or source is None:
            return None
        start = position_of(source, edit.cell, edit.line, edit.column)
        end = position_of(source, edit.cell, edit.end_line, edit.end_column)
        changes.setdefault(buffer, []).append(types.TextEdit(types.Range(start, end), edit.text))
    if not versioned:
        return types.WorkspaceEdit(changes={buffer.uri: text_edits for buffer, text_edits in changes.items()})
    return types.WorkspaceEdit(
        document_changes=[
            types.TextDocumentEdit(
                types.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version), text_edits
            )
            for buffer, text_edits in changes.items()
        ]
    )
