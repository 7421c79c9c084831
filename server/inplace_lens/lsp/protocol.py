"""pygls's protocol, made to answer every request, and to leave documents and commands to our handlers."""

from __future__ import annotations

import functools
import json
import logging
from collections.abc import Generator
from typing import Any

import attrs
from cattrs import Converter
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, LanguageServerProtocol, lsp_method

log = logging.getLogger(__name__)


def plain_converter() -> Converter:
    """Leaves the parameters of our own messages as JSON, where pygls would make named tuples of them."""
    converter: Converter = converters.get_converter()
    converter.register_structure_hook(
        JsonRPCRequestMessage, lambda data, cls: cls(data["id"], data["method"], data["jsonrpc"], data.get("params"))
    )
    converter.register_structure_hook(
        JsonRPCNotification, lambda data, cls: cls(data["method"], data["jsonrpc"], data.get("params"))
    )
    converter.register_structure_hook(types.ClientCapabilities, _capabilities_for_pygls)
    return converter


def _capabilities_for_pygls(declared: Any, _: type) -> types.ClientCapabilities:
    """Only what pygls needs. Converting the whole tree is slow, and one unknown value in it would fail `initialize`.

    Without the client's list of encodings pygls takes UTF-16, which is the one that we count in.
    """
    notebooks = types.NotebookDocumentClientCapabilities(types.NotebookDocumentSyncClientCapabilities())
    return types.ClientCapabilities(notebook_document=notebooks if declared.get("notebookDocument") else None)


def invalid_params(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.ErrorCodes.InvalidParams.value)


def request_failed(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.LSPErrorCodes.RequestFailed.value)


class Protocol(LanguageServerProtocol):
    initialized = False
    shutting_down = False
    _declared: object = None

    def client_can(self, capability: str) -> Any:
        """The value at a dotted path in the client's capabilities, or None."""
        value = self._declared
        for name in capability.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        result.capabilities.execute_command_provider = self.fm.feature_options[types.WORKSPACE_EXECUTE_COMMAND]
        self.initialized = True
        return result

    def receive(self, body: bytes | None) -> None:
        try:
            if body is None:
                raise ValueError("the message has no valid Content-Length header")
            data = json.loads(body)
        except (ValueError, RecursionError) as error:
            return self._refuse(None, types.ErrorCodes.ParseError, f"cannot parse a message: {error}")
        if not isinstance(data, dict) or not isinstance(data.get("id"), (int, str, type(None))):
            return self._refuse(None, types.ErrorCodes.InvalidRequest, "this is not a JSON-RPC message")
        if "method" not in data and "id" in data and ("result" in data or "error" in data):
            return self._receive_response(data)
        method = data.get("method")
        if data.get("jsonrpc") != self.VERSION or not isinstance(method, str):
            return self._refuse(data.get("id"), types.ErrorCodes.InvalidRequest, "this is not a JSON-RPC 2.0 message")
        # A notification has no reply, so the log is the only place for its error.
        refuse = functools.partial(self._refuse, data["id"]) if "id" in data else _log_refusal
        if not self.initialized and method not in (types.INITIALIZE, types.EXIT):
            return refuse(types.ErrorCodes.ServerNotInitialized, f"{method} came before initialize")
        if (self.shutting_down and method != types.EXIT) or (self.initialized and method == types.INITIALIZE):
            return refuse(types.ErrorCodes.InvalidRequest, f"it is too late for {method}")
        message_type = self.get_message_type(method)
        if message_type is not None and ("id" in attrs.fields_dict(message_type)) != ("id" in data):
            return refuse(types.ErrorCodes.InvalidRequest, f"{method} must {'not ' * ('id' in data)}have an id")
        try:
            message = self.structure_message(data)
        except JsonRpcException:
            return refuse(types.ErrorCodes.InvalidParams, f"the parameters of {method} are malformed")
        if method == types.INITIALIZE:
            self._declared = data["params"]["capabilities"]
        self.shutting_down |= method == types.SHUTDOWN
        self.handle_message(message)

    def _receive_response(self, data: dict[str, Any]) -> None:
        try:
            self.handle_message(self.structure_message(data))
        except Exception:
            log.warning("ignored a malformed or late response to request %s", data["id"])

    def _refuse(self, message_id: object, code: types.ErrorCodes, reason: str) -> None:
        self._send_data({"jsonrpc": self.VERSION, "id": message_id, "error": {"code": code.value, "message": reason}})


def _log_refusal(code: types.ErrorCodes, reason: str) -> None:
    log.warning("ignored a notification: %s", reason)
