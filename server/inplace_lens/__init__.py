"""inplace-lens. This module is loaded inside the user's program, so it imports nothing heavy at load time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from inplace_lens.tracer.block import Trace

__version__ = "0.1.0"
__all__ = ["trace"]


def trace(*, thorough: bool = False, quiet: bool = False) -> AbstractContextManager[Trace]:
    """Trace a `with` block. Findings are printed on stderr unless `quiet`, and kept in the block's `findings`."""
    from importlib.util import find_spec

    from inplace_lens.findings import UserError

    if find_spec("torch") is None:
        raise UserError("torch is not installed for this Python, so there is nothing to trace. Install it first.")
    from inplace_lens.tracer.block import traced_block

    return traced_block(thorough, quiet)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext inplace_lens`"""
    from inplace_lens import notebook

    notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from inplace_lens import notebook

    notebook.unload(shell)
