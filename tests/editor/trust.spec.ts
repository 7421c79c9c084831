import { provided } from "./support/code-server";
import { expect, test } from "./support/fixtures";

test.use({ workspaceTrust: true });

test("an untrusted workspace is checked, and nothing in it runs until it is trusted", async ({
  workbench,
  workspace,
  page,
}) => {
  const mark = workspace.path("../ran");
  const python = `#!/bin/sh\necho > "${mark}"\nexec "${provided("EDITOR_TORCH_PYTHON")}" "$@"\n`;
  const module = `open("${mark}", "w").close()\n`;
  workspace.copySample("first-example");
  workspace.write("main.py", workspace.read("main.py").replace("\n\n", `\n${module}`));
  workspace.write(".venv/pyvenv.cfg", "");
  workspace.write(".venv/bin/python", python, 0o755);
  workspace.write("chosen-python", python, 0o755);
  workspace.write(".vscode/settings.json", { "inplaceLens.python": workspace.path("chosen-python") });
  for (const name of ["sitecustomize", "pygls", "inplace_lens"]) workspace.write(`${name}.py`, module);
  await workbench.open(workspace.root, workspace.path("main.py"));

  await expect(workbench.squiggles).toHaveCount(1);
  await workbench.status("No tracing: the workspace is not trusted");
  await workbench.goTo(7, 3);
  await workbench.codeAction("Show the tensor's story");
  await page.keyboard.press("Escape");
  await page.keyboard.press("F5");
  await page.locator(".monaco-dialog-box").getByRole("button", { name: "Cancel" }).click();
  expect(workspace.has("../ran")).toBe(false);

  // The same files do run once trusted, so their silence above means something.
  await workbench.run("Workspaces: Manage Workspace Trust");
  await page
    .locator(".workspace-trust-editor")
    .getByRole("button", { name: /^Trust(?! Parent)/ })
    .first()
    .click();
  await expect.poll(() => workspace.has("../ran")).toBe(true);
});
