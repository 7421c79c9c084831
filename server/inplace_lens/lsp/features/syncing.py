"""Following the editor: its documents, the files on disk, its folders and its settings."""

from __future__ import annotations

import os

from lsprotocol import types

from inplace_lens.lsp.session import Session
from inplace_lens.lsp.threads import spawn
from inplace_lens.lsp.workspace.settings import SECTION, Values
from inplace_lens.project.discovery import SUFFIXES, is_installed

CONFIGURATION_FILES = ("pyproject.toml", ".gitignore")


class Syncing:
    def __init__(self, session: Session) -> None:
        self._session, self._documents, self._checker = session, session.documents, session.checker

    def initialized(self, params: types.InitializedParams) -> None:
        spawn(self._pull_settings())
        if self._session.client_can("workspace.didChangeWatchedFiles.dynamicRegistration"):
            patterns = [*(f"**/*{suffix}" for suffix in SUFFIXES), *(f"**/{n}" for n in CONFIGURATION_FILES)]
            options = types.DidChangeWatchedFilesRegistrationOptions(list(map(types.FileSystemWatcher, patterns)))
            watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            spawn(
                self._session.ask(
                    self._session.server.client_register_capability_async(types.RegistrationParams([watch]))
                )
            )

    def text_opened(self, params: types.DidOpenTextDocumentParams) -> None:
        # A cell that its notebook has already brought must not become a program of its own.
        if self._documents.find(params.text_document.uri)[1] is None:
            self._opened(self._documents.open_text(params.text_document))

    def notebook_opened(self, params: types.DidOpenNotebookDocumentParams) -> None:
        self._opened(self._documents.open_notebook(params))

    def _opened(self, path: str) -> None:
        self._session.runs.remember(self._documents.load(path))
        self._checker.opened(path)

    def text_changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if path := self._documents.change_text(params):
            self._checker.edited(path)

    def notebook_changed(self, params: types.DidChangeNotebookDocumentParams) -> None:
        if path := self._documents.change_notebook(params):
            self._checker.edited(path)

    def text_saved(self, params: types.DidSaveTextDocumentParams) -> None:
        path, _ = self._documents.find(params.text_document.uri)
        if path in self._documents.open:
            self._session.runs.remember(self._documents.load(path))
            self._checker.changed_on_disk([path])

    def text_closed(self, params: types.DidCloseTextDocumentParams) -> None:
        self._closed(params.text_document.uri)

    def notebook_closed(self, params: types.DidCloseNotebookDocumentParams) -> None:
        self._closed(params.notebook_document.uri)

    def _closed(self, uri: str) -> None:
        if path := self._documents.close(uri):
            self._checker.closed(path)
            self._session.publish()

    def files_changed(self, params: types.DidChangeWatchedFilesParams) -> None:
        changes = [(self._documents.find(event.uri)[0], event.type) for event in params.changes]
        # Installing a package into a workspace's environment reports thousands of files.
        changes = [(path, change) for path, change in changes if not is_installed(path)]
        sources = {path for path, _ in changes if path.endswith(SUFFIXES)}
        created = {path for path, change in changes if change == types.FileChangeType.Created}
        self._checker.changed_on_disk(sources, any_new=bool(sources & created))
        if any(os.path.basename(path) in CONFIGURATION_FILES for path, _ in changes):
            self._checker.restart()
        self._session.publish()

    def folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        added, removed = ([folder.uri for folder in group] for group in (params.event.added, params.event.removed))
        self._session.folders.change(added, removed)
        self._checker.restart()
        spawn(self._pull_settings())

    def settings_changed(self, params: types.DidChangeConfigurationParams) -> None:
        settings = self._session.settings
        if isinstance(params.settings, dict) and SECTION in params.settings:
            self._adopt(settings.parse(params.settings[SECTION]), settings.by_folder)
        spawn(self._pull_settings())

    async def _pull_settings(self) -> None:
        session, settings, folders = self._session, self._session.settings, dict(self._session.folders.uris)
        if folders and session.client_can("workspace.configuration"):
            question = types.ConfigurationParams([types.ConfigurationItem(uri, SECTION) for uri in folders.values()])
            _, sections = await session.ask(session.server.workspace_configuration_async(question))
            answers = zip(folders, sections or (), strict=False)
            self._adopt(settings.window, {root: settings.parse(section) for root, section in answers if section})

    def _adopt(self, window: Values, by_folder: dict[str, Values]) -> None:
        settings = self._session.settings
        if (window, by_folder) == (settings.window, settings.by_folder):
            return
        places = ["", *self._session.folders.roots]
        enabled = [settings.of(place).enable for place in places]
        settings.window, settings.by_folder = window, by_folder
        # The other settings only filter what has been found.
        if enabled != [settings.of(place).enable for place in places]:
            self._checker.restart()
        self._session.publish()
        self._session.refresh_labels()
