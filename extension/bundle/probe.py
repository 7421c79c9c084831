"""Prints what the extension needs to know about this interpreter, as JSON. Never imports torch.

It must also run on a Python that is too old for the server, to say so: keep its syntax old.
"""

import json
import os
import re
import sys

LIBRARIES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libs")
OLDEST_PYTHON = (3, 10)


def torch_version():
    from importlib.util import find_spec

    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    try:
        with open(os.path.join(os.path.dirname(spec.origin), "version.py")) as file:
            return re.search(r"__version__\s*=\s*.([\w.+]+)", file.read()).group(1)
    except (OSError, AttributeError):
        return "unknown"


def loads_bundled_parser():
    """libcst's parser is native code, built for each release of Python."""
    from importlib.machinery import EXTENSION_SUFFIXES

    return any(os.path.exists(os.path.join(LIBRARIES, "libcst", "native" + suffix)) for suffix in EXTENSION_SUFFIXES)


def main():
    facts = {"executable": sys.executable, "version": sys.version_info[:3], "supported": False, "fixes": False}
    if sys.version_info >= OLDEST_PYTHON:
        torch = torch_version()
        sys.path.insert(0, LIBRARIES)
        from inplace_lens.tracer.versions import unsupported_torch

        facts.update(supported=True, fixes=loads_bundled_parser())
        if torch:
            facts.update(torch=torch, torchProblem=unsupported_torch(torch))
    # A line of its own, whatever a sitecustomize has printed.
    print("\n" + json.dumps(facts))


if __name__ == "__main__":
    main()
