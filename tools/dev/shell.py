"""Running other programs, and remembering which set-up has been done."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inplace-lens"


class SetupError(Exception):
    """A step failed. The message says which, and what to do."""


class MissingToolError(SetupError):
    """Something that we cannot install is absent. The message says how to get it."""


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    """The command's output, which is shown only if it fails."""
    words = [str(word) for word in command]
    # Windows finds `npm.cmd` only under its full name.
    program = shutil.which(words[0])
    if program is None:
        raise MissingToolError(f"`{words[0]}` was not found. Install it and put it on PATH.")
    result = subprocess.run(
        [program, *words[1:]], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if result.returncode != 0:
        raise SetupError(f"`{shlex.join(words)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def once(folder: Path, inputs: str, description: str, install: Callable[[], object]) -> None:
    """Call `install`, unless it has already filled `folder` from the same inputs."""
    stamp = folder / ".inplace-lens-stamp"
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"{description}...", flush=True)
        install()
        stamp.write_text(digest)


def exit_with(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
