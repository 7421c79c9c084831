import type { ChildProcess } from "node:child_process";
import * as vscode from "vscode";
import {
  CloseAction,
  DidChangeConfigurationNotification,
  ErrorAction,
  LanguageClient,
  type LanguageClientOptions,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { BUNDLE, bundledCommand } from "../bundle";
import { messageOf } from "../errors";
import type { Interpreters } from "../interpreters/interpreters";
import { NO_PYTHON } from "../interpreters/model";
import type { EarlyStart } from "./early-start";
import { withRenderedLink, withRenderedLinks } from "./kind-pages";
import { PROVE_FIXES, proveWithProgress } from "./proving";
import { serverSettings } from "./settings";

const CRASH_LIMIT = 5;
const CRASH_WINDOW_MILLISECONDS = 180_000;

export type ServerState = { kind: "starting" } | { kind: "running" } | { kind: "failed"; reason: string };

/** Runs the language server, and starts it again when it crashes or its interpreter changes. */
export class Server {
  state: ServerState = { kind: "starting" };
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChangeState = this.changes.event;
  private client: LanguageClient | undefined;
  /** The client does not end a process that it was handed. */
  private adopted: ChildProcess | undefined;
  private startedWith: string | undefined;
  private latestStart: Promise<void> = Promise.resolve();
  private crashes: number[] = [];
  /** Kept for a server that starts later, so that a crash does not lose what the last run found. */
  private latestReport: unknown;
  private readonly subscriptions: vscode.Disposable;

  constructor(
    private readonly interpreters: Interpreters,
    private readonly early: EarlyStart,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.subscriptions = vscode.Disposable.from(
      this.changes,
      early,
      interpreters.onDidChange(() => this.follow()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => interpreters.refresh().then(() => this.follow())),
      vscode.workspace.onDidChangeConfiguration(
        (change) => change.affectsConfiguration("inplaceLens") && this.follow(),
      ),
    );
  }

  /** The client, once it is ready for requests. */
  async running(): Promise<LanguageClient> {
    if (!this.interpreters.selection) await this.interpreters.refresh();
    await this.latestStart;
    if (this.state.kind === "failed") throw new Error(this.state.reason);
    if (!this.client) throw new Error("The inplace-lens server is not running.");
    return this.client;
  }

  async request<Result>(method: string, parameters: object = {}): Promise<Result> {
    return (await this.running()).sendRequest(method, parameters);
  }

  setReport(report: unknown): void {
    this.latestReport = report;
    if (report) this.notify("inplaceLens/report", report);
  }

  async restart(): Promise<void> {
    this.crashes = [];
    const before = this.latestStart;
    await this.interpreters.refresh();
    // A new interpreter has started the server already.
    if (this.latestStart === before) this.start();
    await this.latestStart;
  }

  async shutDown(): Promise<void> {
    this.subscriptions.dispose();
    await this.stopClient();
  }

  private follow(): void {
    if (!this.interpreters.selection) return;
    if (this.startedWith !== this.startingConditions()) this.start();
    else
      this.notify(DidChangeConfigurationNotification.method, {
        settings: { inplaceLens: serverSettings(this.interpreters) },
      });
  }

  private startingConditions(): string {
    return JSON.stringify([this.interpreters.selection?.host?.path, vscode.workspace.isTrusted]);
  }

  private start(): void {
    this.startedWith = this.startingConditions();
    this.latestStart = this.latestStart.then(async () => {
      await this.stopClient();
      const python = this.interpreters.selection?.host?.path;
      const adopted = this.early.take(python);
      this.adopted = adopted;
      if (!python) return this.setState({ kind: "failed", reason: NO_PYTHON });
      this.setState({ kind: "starting" });
      this.log.info(`Starting the server with ${python}${adopted ? ", which is already loading" : ""}.`);
      const executable = { command: python, args: bundledCommand("lsp"), options: { cwd: BUNDLE } };
      const server = adopted ? async () => adopted : executable;
      this.client = new LanguageClient("inplaceLens", "inplace-lens", server, this.clientOptions());
      try {
        await this.client.start();
        this.setState({ kind: "running" });
        this.setReport(this.latestReport);
      } catch (error) {
        const reason = `The server did not start with ${python}: ${messageOf(error)}. The logs have its output.`;
        this.setState({ kind: "failed", reason });
      }
    });
  }

  private async stopClient(): Promise<void> {
    const { client, adopted } = this;
    this.client = this.adopted = undefined;
    if (client?.state === State.Running) {
      await client.dispose().catch((error) => this.log.warn("The server did not stop in time.", error));
    }
    adopted?.kill();
  }

  private onCrash(): void {
    if (this.state.kind !== "running") return;
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_WINDOW_MILLISECONDS), now];
    if (this.crashes.length < CRASH_LIMIT) {
      this.log.warn("The server ended unexpectedly, and is started again.");
      this.start();
    } else {
      const reason = "The server keeps crashing. The logs say why; restart it to try again. Debugging still works.";
      this.setState({ kind: "failed", reason });
    }
  }

  private clientOptions(): LanguageClientOptions {
    return {
      documentSelector: [
        { scheme: "file", language: "python" },
        { scheme: "untitled", language: "python" },
        { notebook: "*", language: "python" },
      ],
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationOptions: () => ({
        inplaceLens: serverSettings(this.interpreters),
        trusted: vscode.workspace.isTrusted,
        clientCommands: true,
      }),
      // Restarts are ours, so that the status item can explain them.
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          this.onCrash();
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
      middleware: {
        executeCommand: async (command, commandArguments, next) =>
          command === PROVE_FIXES
            ? proveWithProgress(await this.running(), commandArguments)
            : next(command, commandArguments),
        handleDiagnostics: (uri, diagnostics, next) => next(uri, diagnostics.map(withRenderedLink)),
        provideHover: async (document, position, token, next) => {
          const hover = await next(document, position, token);
          return hover && withRenderedLinks(hover);
        },
        workspace: {
          configuration: ({ items }) =>
            items.map(({ section, scopeUri }) =>
              section === "inplaceLens"
                ? serverSettings(this.interpreters, scopeUri ? vscode.Uri.parse(scopeUri) : undefined)
                : null,
            ),
        },
      },
    };
  }

  private notify(method: string, parameters: unknown): void {
    void this.latestStart
      .then(() => (this.state.kind === "running" ? this.client?.sendNotification(method, parameters) : undefined))
      .catch((error) => this.log.warn(`${method} did not reach the server.`, error));
  }

  private setState(state: ServerState): void {
    if (state.kind === "failed") this.log.error(state.reason);
    this.state = state;
    this.changes.fire();
  }
}
