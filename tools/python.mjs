// Runs the first Python 3.10 or newer on PATH, whose name differs between systems, with this script's arguments.
import { spawnSync } from "node:child_process";

const CHECK = "import sys; sys.exit(sys.version_info < (3, 10))";
const python = [process.env.PYTHON ?? "python3", "python", "py"].find(
  (command) => spawnSync(command, ["-c", CHECK]).status === 0,
);
if (!python) {
  console.error("Python 3.10 or newer is needed, and none is on PATH. Install it, or name it in PYTHON.");
  process.exit(2);
}
process.exit(spawnSync(python, process.argv.slice(2), { stdio: "inherit" }).status ?? 1);
