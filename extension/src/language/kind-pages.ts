/** A diagnostic's code links to a Markdown page. As a file link it would open as source text. */

import * as vscode from "vscode";

export const SHOW_KIND_PAGE = "inplaceLens.showKindPage";

export function withRenderedLink(diagnostic: vscode.Diagnostic): vscode.Diagnostic {
  const { code } = diagnostic;
  if (typeof code === "object" && code.target.scheme === "file") {
    const query = encodeURIComponent(JSON.stringify([code.target.fsPath]));
    diagnostic.code = {
      value: code.value,
      target: vscode.Uri.from({ scheme: "command", path: SHOW_KIND_PAGE, query }),
    };
  }
  return diagnostic;
}

export async function showKindPage(file: string): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", vscode.Uri.file(file));
}
