import * as vscode from "vscode";
import { BUNDLE, bundledCommand } from "../bundle";
import { folderOf, type Interpreters } from "../interpreters/interpreters";
import { NO_PYTHON } from "../interpreters/model";
import { ConfigurationProvider, DEBUG_TYPE, launchConfiguration, scriptPath } from "./configuration";
import { SilentFindings } from "./silent-findings";
import { WidgetRaceRemedy } from "./widget-race";

export function registerDebugging(interpreters: Interpreters, onReport: (report: unknown) => void): vscode.Disposable {
  const provider = new ConfigurationProvider(interpreters);
  const silentFindings = new SilentFindings();
  const offer = { provideDebugConfigurations: () => [launchConfiguration()] };
  const { Initial, Dynamic } = vscode.DebugConfigurationProviderTriggerKind;
  const focusTopFrame = () => void vscode.commands.executeCommand("workbench.action.debug.callStackTop");
  return vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider(DEBUG_TYPE, provider),
    vscode.debug.registerDebugConfigurationProvider(DEBUG_TYPE, offer, Initial),
    vscode.debug.registerDebugConfigurationProvider(DEBUG_TYPE, offer, Dynamic),
    vscode.debug.registerDebugAdapterDescriptorFactory(DEBUG_TYPE, {
      async createDebugAdapterDescriptor() {
        if (!interpreters.selection?.host) await interpreters.settle();
        const host = interpreters.selection?.host;
        if (!host) throw new Error(NO_PYTHON);
        return new vscode.DebugAdapterExecutable(host.path, bundledCommand("dap"), { cwd: BUNDLE });
      },
    }),
    vscode.debug.registerDebugAdapterTrackerFactory(DEBUG_TYPE, {
      createDebugAdapterTracker: () => new WidgetRaceRemedy(focusTopFrame),
    }),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
      if (session.type !== DEBUG_TYPE || event !== "inplaceLens/report") return;
      provider.noteReport(body);
      onReport(body);
      silentFindings.announce(session, body);
    }),
  );
}

/** Runs one file whatever launch.json says. From the walkthrough there is no active editor, only a visible one. */
export async function debugFile(file?: unknown): Promise<void> {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  const open = editors.find((editor) => editor?.document.languageId === "python")?.document.uri;
  const uri = file instanceof vscode.Uri ? file : open;
  if (!uri) throw new Error("Open the Python file to debug first.");
  await vscode.debug.startDebugging(folderOf(uri), launchConfiguration(scriptPath(uri)));
}

export async function goBack(): Promise<void> {
  const session = vscode.debug.activeDebugSession;
  if (session?.type !== DEBUG_TYPE) {
    throw new Error('Run the program with "Debug with in-place tracing" until it fails, then go back to the write.');
  }
  await session.customRequest("inplaceLens/goBack");
}
