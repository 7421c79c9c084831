import * as path from "node:path";

/** The Python half of the extension. This file is compiled into `out/`, which lies beside `bundle/`. */
export const BUNDLE = path.join(__dirname, "..", "bundle");

/** `-I` keeps the user's PYTHONPATH and working directory from shadowing the bundled libraries. */
export function bundledCommand(command: "lsp" | "dap"): string[] {
  return ["-I", path.join(BUNDLE, "launch.py"), command];
}
