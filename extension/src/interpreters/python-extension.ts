import * as vscode from "vscode";

/** The part that we use of the API of ms-python.python, which is optional. */
interface PythonApi {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

/** Follows the interpreter selected in Microsoft's Python extension, without making start-up wait for it. */
export class PythonExtension implements vscode.Disposable {
  private api: PythonApi | undefined;
  private readonly subscriptions: vscode.Disposable[];

  constructor(
    private readonly onChange: () => void,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const connect = () => void this.connect();
    this.subscriptions = [vscode.extensions.onDidChange(connect), vscode.workspace.onDidGrantWorkspaceTrust(connect)];
    connect();
  }

  async connect(): Promise<void> {
    const extension = vscode.extensions.getExtension<PythonApi | undefined>("ms-python.python");
    if (this.api || !extension || !vscode.workspace.isTrusted) return;
    try {
      const api = await extension.activate();
      if (this.api || !api?.environments) return;
      this.api = api;
      this.subscriptions.push(api.environments.onDidChangeActiveEnvironmentPath(this.onChange));
      this.onChange();
    } catch (error) {
      this.log.warn("The Python extension did not start, so its interpreter is not used.", error);
    }
  }

  selection(folder: vscode.Uri | undefined): string | undefined {
    const selected = this.api?.environments.getActiveEnvironmentPath(folder).path;
    // Plain "python" is its answer while nothing has been selected.
    return selected === "python" ? undefined : selected;
  }

  dispose(): void {
    vscode.Disposable.from(...this.subscriptions).dispose();
  }
}
