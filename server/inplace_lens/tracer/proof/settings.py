"""What `fixes.proof` tells a trial, and the names of the files that it gets back."""

from __future__ import annotations

from dataclasses import dataclass

PLUGIN = "inplace_lens.tracer.proof.plugin"
# Holds the trial's folder. In it, OVERLAY_FILE maps each edited path to the file that has its text.
FOLDER_VARIABLE = "INPLACE_LENS_TRIAL"
OVERLAY_FILE = "overlay.json"
# Each line names an edited path that the program did load.
SERVED_FILE = "served.txt"
NUMBERS_PATTERN = "numbers-{}.jsonl"


@dataclass(frozen=True)
class Settings:
    """Backward passes count from 0."""

    folder: str
    # Clone each tensor when it is saved and again when it is unpacked.
    reference: bool = False
    # Keep every graph, as if each backward had `retain_graph=True`.
    retain: bool = False
    # The first pass whose numbers are recorded; None records none.
    record_from: int | None = None
    # The pass soon after which the program is stopped; None waits for the tracer's first finding.
    failure: int | None = None
