import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

/** Opens a fresh copy of the first example, as a file, so that the window keeps its interpreter and its walkthrough. */
export async function openSample(extensionPath: string): Promise<void> {
  const copy = path.join(await fs.mkdtemp(path.join(os.tmpdir(), "inplace-lens-")), "first_example.py");
  await fs.writeFile(copy, await fs.readFile(path.join(extensionPath, "walkthrough", "first_example.py")));
  await vscode.window.showTextDocument(vscode.Uri.file(copy), { viewColumn: vscode.ViewColumn.Beside, preview: false });
}
