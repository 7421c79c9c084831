"""Reads the `envFile` of a launch: `NAME=value` lines, as the Python debugger does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from inplace_lens.findings import UserError

_ASSIGNMENT = re.compile(
    r"""\s*(?:export\s+)?(?P<name>[A-Za-z_]\w*)\s*=\s*
    (?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"|(?P<bare>.*?))
    (?:\s+\#.*|\s*)""",
    re.VERBOSE,
)
_REFERENCE = re.compile(r"\$\{(\w+)\}")


def read_env_file(path: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """A missing file is empty: launch configurations often name a `.env` that only some checkouts have."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read the `envFile` {path}: {error}.") from None
    variables: dict[str, str] = {}
    for line in text.splitlines():
        if not (match := _ASSIGNMENT.fullmatch(line)):
            continue
        if match["single"] is not None:
            variables[match["name"]] = match["single"]
            continue
        value = match["bare"] if match["double"] is None else match["double"].replace("\\n", "\n")
        variables[match["name"]] = _REFERENCE.sub(lambda name: {**inherited, **variables}.get(name[1], ""), value)
    return variables
