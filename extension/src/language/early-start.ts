import { type ChildProcess, spawn } from "node:child_process";
import type { Memento } from "vscode";
import { BUNDLE, bundledCommand } from "../bundle";

const LAST_HOST = "lastHost";

/** A server on this workspace's last interpreter, which starts without waiting for the search for the present one. */
export class EarlyStart {
  readonly python: string | undefined;
  private waiting: { python: string; child: ChildProcess } | undefined;

  constructor(
    private readonly memory: Pick<Memento, "get" | "update">,
    trusted: boolean,
  ) {
    // The last interpreter may lie in a workspace that has since lost its trust.
    const python = trusted ? memory.get<string>(LAST_HOST) : undefined;
    if (!python) return;
    try {
      // Linux can share the CPU by session, and the editor's is crowded as it starts. The server ends with its input.
      const detached = process.platform === "linux";
      const child = spawn(python, bundledCommand("lsp"), { cwd: BUNDLE, windowsHide: true, detached });
      this.python = python;
      this.waiting = { python, child: child.on("error", () => this.dispose()) };
    } catch {
      // That interpreter is gone, and the search will find another.
    }
  }

  remember(python: string | undefined): void {
    if (python !== this.memory.get(LAST_HOST)) void this.memory.update(LAST_HOST, python);
  }

  /** The process, if it is alive and runs on that interpreter. The caller then owns it. */
  take(python: string | undefined): ChildProcess | undefined {
    const child = this.waiting?.python === python ? this.waiting?.child : undefined;
    if (child?.pid === undefined || child.exitCode !== null || child.signalCode !== null) {
      this.dispose();
      return undefined;
    }
    this.waiting = undefined;
    return child;
  }

  dispose(): void {
    if (this.waiting?.child.pid !== undefined) this.waiting.child.kill();
    this.waiting = undefined;
  }
}
