import * as vscode from "vscode";
import { EarlyStart } from "./language/early-start";
import type { Server } from "./language/server";

let server: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const early = new EarlyStart(context.workspaceState, vscode.workspace.isTrusted);
  // Imported late, so that Python loads while the language client does.
  const { registerFeatures } = await import("./features.js");
  server = registerFeatures(context, early);
}

export async function deactivate(): Promise<void> {
  await server?.shutDown();
}
