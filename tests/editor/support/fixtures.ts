import * as fs from "node:fs";
import * as path from "node:path";
import { test as base } from "@playwright/test";
import { CodeServer, removeFolder, temporaryFolder } from "./code-server";
import { Workbench } from "./workbench";
import { Workspace } from "./workspace";

export { expect } from "@playwright/test";

/** Tests share one code-server. Each gets a folder and a window of its own. */
export const test = base.extend<
  { workspace: Workspace; workbench: Workbench },
  { workspaceTrust: boolean; codeServer: CodeServer }
>({
  workspaceTrust: [false, { scope: "worker", option: true }],
  codeServer: [
    async ({ workspaceTrust }, use) => {
      const server = new CodeServer();
      try {
        await server.start(workspaceTrust);
        await use(server);
      } finally {
        await server.stop();
      }
    },
    { scope: "worker" },
  ],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  workspace: async ({}, use) => {
    // Pictures for the docs get a plain path. It must be new, since it is removed afterwards.
    const parent = process.env.SAVE_SCREENSHOTS ? "/tmp/samples" : temporaryFolder("inplace-lens-workspace-");
    if (process.env.SAVE_SCREENSHOTS) fs.mkdirSync(parent);
    fs.mkdirSync(path.join(parent, "project"));
    await use(new Workspace(path.join(parent, "project")));
    await removeFolder(parent);
  },
  // It names `workspace` so that the window is closed before its folder is removed.
  workbench: async ({ page, codeServer, workspace: _ }, use, testInfo) => {
    const workbench = new Workbench(page, codeServer);
    await use(workbench);
    if (testInfo.status !== testInfo.expectedStatus) {
      await page.screenshot({ path: testInfo.outputPath("failure.png") });
      fs.writeFileSync(testInfo.outputPath("inplace-lens.log"), codeServer.log("inplace-lens.log"));
    }
    await workbench.leave();
  },
});
