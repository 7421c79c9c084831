import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
  type ServerOptions,
} from "vscode-languageclient/node";
import type { Interpreters } from "../interpreters/interpreters";
import { withRenderedLink, withRenderedLinks } from "./kind-pages";
import { PROVE_FIXES, proveWithProgress } from "./proving";
import { serverSettings } from "./settings";

/** The connection to one server process. It logs failures and leaves them to `Server`, which can explain them. */
export class Client extends LanguageClient {
  constructor(server: ServerOptions, interpreters: Interpreters, log: vscode.LogOutputChannel, onClosed: () => void) {
    super("inplaceLens", "inplace-lens", server, {
      documentSelector: [
        { scheme: "file", language: "python" },
        { scheme: "untitled", language: "python" },
        { notebook: "*", language: "python" },
      ],
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationOptions: () => ({
        inplaceLens: serverSettings(interpreters),
        trusted: vscode.workspace.isTrusted,
        clientCommands: true,
      }),
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          onClosed();
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
      middleware: {
        executeCommand: (command, commandArguments, next) =>
          command === PROVE_FIXES ? proveWithProgress(this, commandArguments) : next(command, commandArguments),
        handleDiagnostics: (uri, diagnostics, next) => next(uri, diagnostics.map(withRenderedLink)),
        provideHover: async (document, position, token, next) => {
          const hover = await next(document, position, token);
          return hover && withRenderedLinks(hover);
        },
        workspace: {
          configuration: ({ items }) =>
            items.map(({ section, scopeUri }) =>
              section === "inplaceLens"
                ? serverSettings(interpreters, scopeUri ? vscode.Uri.parse(scopeUri) : undefined)
                : null,
            ),
        },
      },
    });
  }

  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}
