"""Listing the workspace, which may be somebody's whole home folder."""

from __future__ import annotations

import contextlib
import itertools
import logging
from collections.abc import Sequence

from inplace_lens.findings import UserError
from inplace_lens.project import iter_files

MAX_FILES = 20_000
log = logging.getLogger(__name__)


def workspace_files(roots: Sequence[str]) -> list[str]:
    """The files that `check` would read, up to a bound."""
    found: list[str] = []
    for root in roots:
        # One folder's damaged configuration must not hide the others.
        with contextlib.suppress(UserError):
            found.extend(itertools.islice(iter_files([root], problem=log.info), MAX_FILES - len(found)))
    return found
