"""The requests that only look: hover and inline labels."""

from __future__ import annotations

from lsprotocol import types

from inplace_lens.findings import Severity
from inplace_lens.lsp.session import Session


class Reading:
    def __init__(self, session: Session) -> None:
        self._session, self._presenter = session, session.presenter

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        uri, cursor = params.text_document.uri, types.Range(params.position, params.position)
        under = [shown for shown in self._session.shown() if self._presenter.touches(shown.place, uri, cursor)]
        if not under:
            return None
        brief = self._session.settings.brief_hover
        stories = "\n\n---\n\n".join(self._presenter.story(shown.finding, brief) for shown in under)
        target = self._presenter.locate(under[0].place)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, stories), target.range if target else None)

    def labels(self, params: types.InlayHintParams) -> list[types.InlayHint]:
        uri = params.text_document.uri
        if not self._session.settings.of(self._session.documents.find(uri)[0]).inline_labels:
            return []
        findings = [shown.finding for shown in self._session.shown() if shown.finding.severity is not Severity.HINT]
        return list(self._presenter.labels(findings, uri, params.range))
