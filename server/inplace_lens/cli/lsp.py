"""`inplace-lens lsp`."""

from __future__ import annotations

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted because many editors pass it; always on")


def execute(arguments: argparse.Namespace) -> int:
    from inplace_lens.lsp.server import serve

    return serve()
