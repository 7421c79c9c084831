"""Source text in, findings out: an abstract interpreter that never imports torch or runs the user's code."""

from inplace_lens.analysis.analyzer import Analysis, Analyzer
from inplace_lens.analysis.budget import Cancelled
from inplace_lens.analysis.merging import merge_findings

__all__ = ["Analysis", "Analyzer", "Cancelled", "merge_findings"]
