/** A script stands in for the interpreter: like the server, it lives until its input ends. */

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test as base, expect } from "@playwright/test";
import { EarlyStart } from "../../../extension/src/language/early-start";
import { Workspace } from "../support/workspace";

class Memory {
  constructor(public value: unknown) {}
  get<T>(): T {
    return this.value as T;
  }
  async update(_key: string, value: unknown): Promise<void> {
    this.value = value;
  }
}

const test = base.extend<{ workspace: Workspace }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  workspace: async ({}, use, testInfo) => {
    const workspace = new Workspace(testInfo.outputPath());
    workspace.write("python", `#!/bin/sh\necho $$ > "${workspace.path("pid")}"\nexec cat\n`, 0o755);
    await use(workspace);
  },
});

test("the early server is handed over once, if the search chooses its interpreter", async ({ workspace }) => {
  const early = new EarlyStart(new Memory(workspace.path("python")), true);
  const child = early.take(workspace.path("python"));
  expect(early.take(workspace.path("python"))).toBeUndefined();
  child?.stdin?.end();
  expect(child && (await once(child, "exit"))).toEqual([0, null]);
});

test("on Linux it leads a session of its own", async ({ workspace }) => {
  test.skip(process.platform !== "linux");
  const child = new EarlyStart(new Memory(workspace.path("python")), true).take(workspace.path("python"));
  const session = /^NSsid:\s+(\d+)/m.exec(readFileSync(`/proc/${child?.pid}/status`, "utf8"))?.[1];
  child?.stdin?.end();
  expect(Number(session)).toBe(child?.pid);
});

test("the next window starts on the interpreter that was remembered", async ({ workspace }) => {
  const memory = new Memory(undefined);
  new EarlyStart(memory, true).remember(workspace.path("python"));
  const next = new EarlyStart(memory, true);
  next.dispose();
  expect(next.python).toBe(workspace.path("python"));
});

test("it is ended if the search chooses another", async ({ workspace }) => {
  const early = new EarlyStart(new Memory(workspace.path("python")), true);
  await expect.poll(() => workspace.has("pid") && workspace.read("pid")).toMatch(/\d\n/);
  expect(early.take("/other/python")).toBeUndefined();
  await expect(() => expect(() => process.kill(Number(workspace.read("pid")), 0)).toThrow("ESRCH")).toPass();
});

test("nothing starts without trust, or from an interpreter that is gone", async ({ workspace }) => {
  expect(new EarlyStart(new Memory(workspace.path("python")), false).take(workspace.path("python"))).toBeUndefined();
  expect(new EarlyStart(new Memory(workspace.path("gone")), true).take(workspace.path("gone"))).toBeUndefined();
  expect(workspace.has("pid")).toBe(false);
});
