"""Sources from and to disk, in the encoding they were saved with."""

from __future__ import annotations

import io
import json
import tokenize
from pathlib import Path

from inplace_lens.findings.files import write_atomically
from inplace_lens.sources.source import Source, SourceError, notebook_source


def read_source(path: str) -> Source:
    try:
        content = Path(path).read_bytes()
        if path.endswith(".ipynb"):
            cells = enumerate(json.loads(content)["cells"], 1)
            return notebook_source(path, [(n, "".join(c["source"])) for n, c in cells if c["cell_type"] == "code"])
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        return Source(path, content.decode(encoding), encoding=encoding)
    except (OSError, SyntaxError, ValueError) as error:
        raise SourceError(f"cannot read {path}: {error}") from None


def write_source(source: Source) -> None:
    """Replace the file with `source` in one step. A notebook keeps all but the text of its code cells."""
    if not source.cells:
        write_atomically(source.path, source.text.encode(source.encoding))
        return
    notebook = json.loads(Path(source.path).read_bytes())
    for cell in source.cells:
        notebook["cells"][cell.number - 1]["source"] = cell.text.splitlines(keepends=True)
    write_atomically(source.path, (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode())
