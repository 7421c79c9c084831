"""`inplace-lens dap`: the debug adapter, for one debug session."""

from __future__ import annotations

import argparse

from inplace_lens.dap.server import serve_stdio


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An editor starts this command, once for each debug session."


def execute(arguments: argparse.Namespace) -> int:
    serve_stdio()
    return 0
