"""What a front end tells the tracer. It travels in the environment, so it reaches child processes too."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field

from inplace_lens.findings.codec import decode, encode

VARIABLE = "INPLACE_LENS_OPTIONS"
# The reports in `Options.folder`; the star stands for a name that tells the processes apart.
REPORT_PATTERN = "process-*.json"


@dataclass(frozen=True)
class Options:
    # Each process keeps its own report up to date in this folder.
    folder: str | None = None
    thorough: bool = False
    # False imports torch untouched, and only starts the plugins.
    trace: bool = True
    # Modules of this package, by name, each with its own settings as JSON text. Once torch is imported, each
    # module's `attach(session, settings)` is called; `session` is None when `trace` is false.
    plugins: dict[str, str] = field(default_factory=dict)

    def to_environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(encode(self))}

    @classmethod
    def from_environment(cls) -> Options | None:
        text = os.environ.get(VARIABLE)
        return decode(cls, json.loads(text), VARIABLE) if text else None
