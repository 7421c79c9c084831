"""What the tracer observes and the analyser predicts, and its JSON. Standard library only."""

from inplace_lens.findings.errors import UserError
from inplace_lens.findings.model import (
    Finding,
    Frame,
    GraphStep,
    Kind,
    Location,
    Replay,
    Severity,
    TensorInfo,
    Write,
)
from inplace_lens.findings.report import Launch, Report, ReportError, text_digest

__all__ = [
    "Finding",
    "Frame",
    "GraphStep",
    "Kind",
    "Launch",
    "Location",
    "Replay",
    "Report",
    "ReportError",
    "Severity",
    "TensorInfo",
    "UserError",
    "Write",
    "text_digest",
]
