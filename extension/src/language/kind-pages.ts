/** Diagnostics and hovers link to a kind's Markdown page. As a file link it would open as source text. */

import * as vscode from "vscode";

export const SHOW_KIND_PAGE = "inplaceLens.showKindPage";
const PAGE_LINK = /(?<=\]\()file:[^\s)]+\.md(?=\))/g;

export function withRenderedLink(diagnostic: vscode.Diagnostic): vscode.Diagnostic {
  const { code } = diagnostic;
  if (typeof code === "object" && code.target.scheme === "file") {
    diagnostic.code = { value: code.value, target: commandLink(code.target) };
  }
  return diagnostic;
}

export function withRenderedLinks(hover: vscode.Hover): vscode.Hover {
  for (const part of hover.contents) {
    if (!(part instanceof vscode.MarkdownString)) continue;
    part.value = part.value.replace(PAGE_LINK, (page) => commandLink(vscode.Uri.parse(page)).toString());
    part.isTrusted = { enabledCommands: [SHOW_KIND_PAGE] };
  }
  return hover;
}

export async function showKindPage(file: string): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", vscode.Uri.file(file));
}

function commandLink(page: vscode.Uri): vscode.Uri {
  const query = encodeURIComponent(JSON.stringify([page.fsPath]));
  return vscode.Uri.from({ scheme: "command", path: SHOW_KIND_PAGE, query });
}
