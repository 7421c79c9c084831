"""`inplace-lens explain`: the page about one kind of finding."""

from __future__ import annotations

import argparse
import sys

from inplace_lens.findings import Kind
from inplace_lens.project import parse_kinds
from inplace_lens.report.kinds import kind_headline, kind_page
from inplace_lens.report.terminal import wants_colour

_WIDEST_PAGE = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help="such as saved-overwritten (default: list them all)")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.kind is None:
        width = max(len(kind.value) for kind in Kind)
        for kind in Kind:
            print(f"{kind.value:{width}}  {kind_headline(kind)}")
        return 0
    (kind,) = parse_kinds([arguments.kind], "explain")
    if wants_colour(sys.stdout):
        from rich.console import Console
        from rich.markdown import Markdown

        console = Console(force_terminal=True)
        # The terminal's own colours read on a light background too.
        console.print(Markdown(kind_page(kind), code_theme="ansi_light"), width=min(console.width, _WIDEST_PAGE))
    else:
        sys.stdout.write(kind_page(kind))
    return 0
