"""Writing a file so that a reader, or a crash, never meets half of it."""

from __future__ import annotations

import contextlib
import os
import stat


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file in one step, keeping its permissions and any symbolic link to it."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A pipe or a device such as /dev/stdout must not be replaced.
        with open(path, "wb") as stream:
            stream.write(content)
        return
    target = os.path.realpath(path)
    scratch = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(scratch, "xb") as file:
            file.write(content)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(scratch, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(scratch, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(scratch)
        raise
