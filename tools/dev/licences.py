"""One file with the licence of everything that a VSIX carries from others."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from importlib.metadata import PathDistribution
from pathlib import Path

from tools.dev.shell import ROOT, SetupError

LICENCE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
NPM_PACKAGE = re.compile(r".*node_modules/(@[^/]+/)?[^/]+")


def third_party_licences(libraries: Path, javascript_inputs: Iterable[str]) -> str:
    """`libraries` holds unpacked wheels; `javascript_inputs` are the files that esbuild bundled."""
    sections = []
    for information in sorted(libraries.glob("*.dist-info")):
        wheel = PathDistribution(information)
        files = [libraries / file for file in wheel.files or [] if file.suffix != ".py"]
        sections.append(_section(f"{wheel.name} {wheel.version} (Python)", files))
    for folder in sorted({ROOT / found[0] for found in map(NPM_PACKAGE.match, javascript_inputs) if found}):
        manifest = json.loads((folder / "package.json").read_text(encoding="utf-8"))
        sections.append(_section(f"{manifest['name']} {manifest['version']} (JavaScript)", sorted(folder.iterdir())))
    return "\n\n".join(["inplace-lens carries the following software, each under its own licence.", *sections]) + "\n"


def _section(title: str, files: list[Path]) -> str:
    texts = [file.read_text("utf-8", "replace").strip() for file in files if LICENCE_FILE.search(file.name)]
    if not texts:
        raise SetupError(f"{title} has no licence file, so it cannot be shipped.")
    return "\n\n".join([f"{'=' * 80}\n{title}\n{'=' * 80}", *texts])
