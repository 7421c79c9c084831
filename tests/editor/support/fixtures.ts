import * as fs from "node:fs";
import * as path from "node:path";
import { test as base } from "@playwright/test";
import { CodeServer } from "./code-server";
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
  workspace: async ({ codeServer }, use) => {
    const root = path.join(fs.mkdtempSync(path.join(codeServer.home, "w")), "project");
    fs.mkdirSync(root);
    await use(new Workspace(root));
  },
  workbench: async ({ page, codeServer }, use, testInfo) => {
    const workbench = new Workbench(page, codeServer);
    await use(workbench);
    if (testInfo.status !== testInfo.expectedStatus) {
      await page.screenshot({ path: testInfo.outputPath("failure.png") });
      fs.writeFileSync(testInfo.outputPath("inplace-lens.log"), codeServer.log("inplace-lens.log"));
    }
    await workbench.leave();
  },
});
