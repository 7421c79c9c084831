"""Builds the VSIX for this machine into dist/, or one for each platform."""

from __future__ import annotations

import argparse
import json
import platform
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from tools.dev.bundle import TARGETS, Target, write_bundle
from tools.dev.environments import node_packages, node_program
from tools.dev.licences import third_party_licences
from tools.dev.shell import ROOT, SetupError, exit_with, run

EXTENSION = ROOT / "extension"
# The scan reads every bundled file, and takes most of a build's time.
SKIP_SCAN = ("--allow-package-all-secrets", "--allow-package-env-file")


def this_target() -> Target:
    machine = platform.machine().lower()
    name = f"{sys.platform}-{ {'x86_64': 'x64', 'amd64': 'x64', 'aarch64': 'arm64'}.get(machine, machine) }"
    if name not in TARGETS:
        raise SetupError(f"There is no VSIX for {name}. Choose one with --target: {', '.join(TARGETS)}.")
    return TARGETS[name]


def build_vsix(target: Target, for_tests_in: Path | None = None) -> Path:
    """A VSIX for tests is the same, but stays out of dist/ and skips the scan for leaked secrets."""
    destination = for_tests_in or ROOT / "dist"
    node_packages()
    version = runpy.run_path(str(ROOT / "server" / "inplace_lens" / "__init__.py"))["__version__"]
    vsix = destination / f"inplace-lens-{version}-{target.name}.vsix"
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(temporary) / "extension"
        _stage(target, version, stage)
        options = ["--no-dependencies", "--allow-missing-repository", "--target", target.name, "--out", str(vsix)]
        run(node_program("vsce"), "package", *options, *(SKIP_SCAN if for_tests_in else ()), cwd=stage)
    return vsix


def _stage(target: Target, version: str, stage: Path) -> None:
    shutil.copytree(EXTENSION, stage, ignore=shutil.ignore_patterns("src", "bundle", "*.svg"))
    shutil.copy(ROOT / "LICENSE", stage)
    shutil.copy(ROOT / "sample-projects" / "first-example" / "main.py", stage / "walkthrough" / "first_example.py")
    manifest = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))
    (stage / "package.json").write_text(json.dumps({**manifest, "version": version}, indent=2), encoding="utf-8")
    write_bundle(target, stage / "bundle")
    licences = third_party_licences(stage / "bundle" / "libs", _compile_typescript(stage))
    (stage / "THIRD-PARTY-LICENSES.txt").write_text(licences, encoding="utf-8")


def _compile_typescript(stage: Path) -> list[str]:
    """Returns the files that went into the result."""
    metadata = stage.parent / "esbuild.json"
    options = ["--bundle", "--minify", "--keep-names", "--platform=node", "--target=node20", "--external:vscode"]
    outputs = [f"--outdir={stage / 'out'}", f"--metafile={metadata}"]
    # Two files, so that the entry starts Python before Node has parsed the language client.
    entries = [EXTENSION / "src" / name for name in ("extension.ts", "features.ts")]
    apart = ["--external:./features.js", "--supported:dynamic-import=false"]
    run(node_program("esbuild"), *entries, *options, *apart, *outputs)
    return list(json.loads(metadata.read_text(encoding="utf-8"))["inputs"])


def main() -> int:
    parser = argparse.ArgumentParser(prog="npm run package --", description=__doc__)
    parser.add_argument("--target", choices=TARGETS, action="append", help="build for this platform instead")
    parser.add_argument("--all", dest="target", action="store_const", const=list(TARGETS), help="every platform")
    for name in parser.parse_args().target or [this_target().name]:
        vsix = build_vsix(TARGETS[name])
        print(f"{vsix.relative_to(ROOT)} ({vsix.stat().st_size / 1e6:.1f} MB)")
    return 0


if __name__ == "__main__":
    exit_with(main)
