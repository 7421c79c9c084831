import * as vscode from "vscode";
import { messageOf } from "../errors";

/** A whole page from the server, which brings its own content security policy. */
export interface Page {
  html: string;
  title: string;
}

/** What the page posts when an item is chosen. Lines, columns and cells count from 1. */
interface OpenMessage {
  type: string;
  path: string;
  line: number;
  column?: number | null;
  cell?: number | null;
}

/** The one panel that shows a tensor's story. */
export class StoryPanel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;

  constructor(private readonly icon: vscode.Uri) {}

  show({ html, title }: Page): void {
    this.panel ??= this.create();
    this.panel.title = title;
    this.panel.webview.html = html;
    this.panel.reveal();
  }

  /** Source opens beside the panel, never on top of it. */
  get sourceColumn(): vscode.ViewColumn {
    return this.panel?.viewColumn === vscode.ViewColumn.One ? vscode.ViewColumn.Two : vscode.ViewColumn.One;
  }

  private create(): vscode.WebviewPanel {
    const options = { enableScripts: true, enableFindWidget: true, localResourceRoots: [] };
    const panel = vscode.window.createWebviewPanel("inplaceLens.story", "", vscode.ViewColumn.Beside, options);
    panel.iconPath = this.icon;
    panel.onDidDispose(() => {
      this.panel = undefined;
    });
    panel.webview.onDidReceiveMessage((message: OpenMessage) => {
      if (message.type !== "open") return;
      openSource(message, this.sourceColumn).catch((error) => {
        void vscode.window.showWarningMessage(`${message.path} cannot be opened here: ${messageOf(error)}`);
      });
    });
    return panel;
  }

  dispose(): void {
    this.panel?.dispose();
  }
}

async function openSource({ path, line, column, cell }: OpenMessage, viewColumn: vscode.ViewColumn): Promise<void> {
  let uri = path.startsWith("untitled:") ? vscode.Uri.parse(path) : vscode.Uri.file(path);
  if (path.endsWith(".ipynb") && cell) {
    const notebook = await vscode.workspace.openNotebookDocument(uri);
    await vscode.window.showNotebookDocument(notebook, { viewColumn });
    uri = notebook.cellAt(cell - 1).document.uri;
  }
  const position = new vscode.Position(line - 1, (column ?? 1) - 1);
  await vscode.window.showTextDocument(uri, { viewColumn, selection: new vscode.Range(position, position) });
}
