"""The tensor's story as one self-contained page, for the editor's panel and for a bug report."""

from inplace_lens.report.html.page import render_page

__all__ = ["render_page"]
