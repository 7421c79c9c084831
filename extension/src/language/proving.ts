import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { type LanguageClient, WorkDoneProgress, WorkDoneProgressCancelNotification } from "vscode-languageclient/node";

export const PROVE_FIXES = "inplaceLens.server.proveFixes";

/** A proof runs the user's program, so its progress and Cancel button must be in view, not folded into the status bar. */
export function proveWithProgress(client: LanguageClient, commandArguments: unknown[]): Thenable<unknown> {
  const options = { location: vscode.ProgressLocation.Notification, title: "Proving fixes", cancellable: true };
  return vscode.window.withProgress(options, async (progress, cancellation) => {
    const token = randomUUID();
    const listeners = vscode.Disposable.from(
      client.onProgress(WorkDoneProgress.type, token, ({ message }) => progress.report({ message })),
      cancellation.onCancellationRequested(() =>
        client.sendNotification(WorkDoneProgressCancelNotification.type, { token }),
      ),
    );
    try {
      const parameters = { command: PROVE_FIXES, arguments: commandArguments, workDoneToken: token };
      return await client.sendRequest("workspace/executeCommand", parameters);
    } finally {
      listeners.dispose();
    }
  });
}
