"""IPython runs each cell under a made-up file name, which means nothing to the user."""

from __future__ import annotations

import os
import sys


def cell_of(filename: str) -> tuple[str, int] | None:
    """The notebook's name and the cell's `In [n]`."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython is not None and hasattr(ipython, "get_ipython") else None
    number = getattr(getattr(shell, "compile", None), "_filename_map", {}).get(filename)
    if shell is None or number is None:
        return None
    return str(shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME") or "notebook"), number
