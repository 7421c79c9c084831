/** The browser's half of first_squiggle.py. */

import * as os from "node:os";
import { expect, test } from "../../tests/editor/support/fixtures";

const WARM_WINDOWS = 5;
const TARGET_SECONDS = 2;

test("activation to first squiggle", async ({ workbench, workspace, page, codeServer }) => {
  workspace.copySample("rollout-buffer-gru");
  // The page notes the time itself, since our own polling would add its intervals to it.
  await page.addInitScript(() => {
    const squiggles = document.getElementsByClassName("squiggly-error");
    new MutationObserver(() => {
      if (squiggles.length > 0) document.documentElement.dataset.firstSquiggle ??= String(Date.now());
    }).observe(document, { childList: true, subtree: true });
  });

  const measure = async () => {
    await page.goto("about:blank");
    await workbench.open(workspace.root, workspace.path("main.py"));
    const seen = await page.waitForFunction(() => document.documentElement.dataset.firstSquiggle);
    // VS Code logs this line before it loads our JavaScript, by the same clock as the browser's.
    const activation = /^(\S+ \S+) .*_doActivateExtension inplace-lens\./m;
    await expect.poll(() => codeServer.log("remoteexthost.log")).toMatch(activation);
    const activated = Date.parse(activation.exec(codeServer.log("remoteexthost.log"))?.[1] ?? "");
    return (Number(await seen.jsonValue()) - activated) / 1000;
  };

  // Tall enough to show the write: only a squiggle in view is drawn.
  await page.setViewportSize({ width: 1400, height: 1400 });
  console.log(`cold, just installed: ${await measure()} s`);
  const warm = [];
  while (warm.length < WARM_WINDOWS) warm.push(await measure());
  const median = warm.toSorted((a, b) => a - b)[Math.floor(WARM_WINDOWS / 2)];
  console.log(`warm: ${warm.join(", ")} s; median ${median} s, target ${TARGET_SECONDS} s`);
  console.log(`load average ${os.loadavg()[0]?.toFixed(1)} on ${os.availableParallelism()} cores`);
  expect(median).toBeLessThan(TARGET_SECONDS);
});
