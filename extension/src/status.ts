import * as vscode from "vscode";
import { messageOf } from "./errors";
import type { Interpreters } from "./interpreters/interpreters";
import { describe, problemWith } from "./interpreters/model";
import type { Server } from "./language/server";
import { serverSettings } from "./language/settings";

const { Information, Warning, Error: Failure } = vscode.LanguageStatusSeverity;
const ACTIONS = [
  { label: "$(folder-library) Select interpreter", command: "inplaceLens.selectInterpreter" },
  { label: "$(debug-restart) Restart the server", command: "inplaceLens.restart" },
  { label: "$(output) Show logs", command: "inplaceLens.showLogs" },
  { label: "$(copy) Copy debug information", command: "inplaceLens.copyDebugInformation" },
];

/** The language status item: what is running for the active file, or why not. */
export function registerStatus(server: Server, interpreters: Interpreters): vscode.Disposable {
  const item = vscode.languages.createLanguageStatusItem("inplaceLens.status", { language: "python" });
  item.name = "inplace-lens";
  item.text = "inplace-lens";
  item.command = { title: "Actions", command: "inplaceLens.showActions" };
  const update = () => {
    [item.severity, item.detail] = currentStatus(server, interpreters);
    item.busy = server.state.kind === "starting";
  };
  update();
  return vscode.Disposable.from(
    item,
    server.onDidChangeState(update),
    interpreters.onDidChange(update),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.workspace.onDidChangeConfiguration(update),
  );
}

function currentStatus({ state }: Server, interpreters: Interpreters): [vscode.LanguageStatusSeverity, string] {
  if (state.kind === "starting") return [Information, "Starting"];
  if (state.kind === "failed") return [Failure, state.reason];
  if (!vscode.workspace.isTrusted)
    return [Information, "Checking source only. Trust this workspace to trace programs."];
  const document = vscode.window.activeTextEditor?.document;
  const interpreter = interpreters.forResource(document?.uri);
  const problem = problemWith(interpreter);
  if (problem || !interpreter) {
    // Someone writing Python that has nothing to do with torch should not be warned about it.
    const needsTorch = /^\s*(import|from)\s+torch\b/m.test(document?.getText() ?? "");
    return [needsTorch ? Warning : Information, `Checking source only: ${problem}`];
  }
  const host = interpreters.selection?.host;
  if (host && !host.facts?.fixes) {
    return [Warning, `No quick fixes: they need CPython 3.10 to 3.14 on PATH, and ${host.path} is another build.`];
  }
  const enabled = vscode.workspace.getConfiguration("inplaceLens", document?.uri).get("enable");
  const running = `${describe(interpreter)}, from ${interpreter.source}`;
  return [Information, enabled ? running : `Source checks are off (inplaceLens.enable). ${running}`];
}

export async function showActions(): Promise<void> {
  const action = await vscode.window.showQuickPick(ACTIONS, { title: "inplace-lens" });
  if (action) await vscode.commands.executeCommand(action.command);
}

export async function copyDebugInformation(version: string, server: Server, interpreters: Interpreters): Promise<void> {
  const information = {
    extension: version,
    editor: `${vscode.env.appName} ${vscode.version}`,
    platform: `${process.platform}-${process.arch}`,
    remote: vscode.env.remoteName ?? null,
    trusted: vscode.workspace.isTrusted,
    interpreters: interpreters.selection,
    settings: serverSettings(interpreters, vscode.window.activeTextEditor?.document.uri),
    server: await server.request("inplaceLens/debugInformation").catch(messageOf),
  };
  await vscode.env.clipboard.writeText(JSON.stringify(information, null, 2));
  void vscode.window.showInformationMessage("Debug information was copied. It holds paths from this machine.");
}
