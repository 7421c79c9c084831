"""Installs what is needed, traces a sample in the terminal, and opens it in VS Code with the extension."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

from tools.dev.environments import development_python
from tools.dev.package import build_vsix, this_target
from tools.dev.shell import BUILD, ROOT, SetupError, exit_with, run

SAMPLE = "rollout-buffer-gru"


def copy_sample(python: Path) -> Path:
    """A copy, so that applying the fix leaves the checkout's sample broken for next time."""
    folder = BUILD / "demo" / SAMPLE
    shutil.copytree(ROOT / "sample-projects" / SAMPLE, folder, dirs_exist_ok=True)
    (folder / ".vscode" / "settings.json").write_text(json.dumps({"inplaceLens.python": str(python)}, indent=2))
    return folder


def trace(python: Path, folder: Path) -> None:
    print(f"\nThis sample fails in backward. Tracing it:\n\n$ inplace-lens run main.py    # in {folder}\n", flush=True)
    report = folder.parent / "report.json"
    report.unlink(missing_ok=True)
    subprocess.run([python, "-m", "inplace_lens", "run", "--report", report, "main.py"], cwd=folder, check=False)
    if not report.exists() or not json.loads(report.read_text(encoding="utf-8"))["findings"]:
        raise SetupError("The sample's bug was not explained. The output above should say why.")


def open_in_editor(vsix: Path, folder: Path) -> None:
    if shutil.which("code") is None:
        print(
            "\nVS Code's `code` command is not on PATH. To see the same in the editor:\n"
            f'  1. In VS Code, run "Extensions: Install from VSIX..." and choose {vsix}\n'
            f"  2. Open the folder {folder}, trust it, and press F5."
        )
        return
    run("code", "--install-extension", vsix, "--force")
    run("code", "--new-window", folder, folder / "main.py")
    print("\nThe sample is open in VS Code. Trust the folder, and press F5.")


def main() -> int:
    python = development_python()
    vsix = build_vsix(this_target())
    folder = copy_sample(python)
    trace(python, folder)
    open_in_editor(vsix, folder)
    return 0


if __name__ == "__main__":
    exit_with(main)
