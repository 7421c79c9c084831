"""The environment variables that make any Python process trace itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from inplace_lens.tracer.options import Options

TRACER_DIRECTORY = Path(__file__).resolve().parent.parent / "tracer"


def traced_environment(options: Options, base: Mapping[str, str]) -> dict[str, str]:
    """What to add to the environment `base`. Only a folder holding one `sitecustomize` joins the path."""
    search_path = [str(TRACER_DIRECTORY / "boot")]
    if base.get("PYTHONPATH"):
        search_path.append(base["PYTHONPATH"])
    return {"PYTHONPATH": os.pathsep.join(search_path), **options.to_environment()}
