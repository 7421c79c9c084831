"""`inplace-lens merge`: one report from the folder that the nodes of a job wrote with `run --report-dir`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from inplace_lens.cli.showing import Presenter, add_output_options, check_outputs, save_outputs
from inplace_lens.findings import Report, ReportError, UserError
from inplace_lens.launching import merge_reports
from inplace_lens.tracer.options import REPORT_PATTERN


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a folder given to `run --report-dir`, or a report")
    add_output_options(parser)


def execute(arguments: argparse.Namespace) -> int:
    check_outputs(arguments)
    reports, unreadable = [], []
    for file in (file for path in arguments.paths for file in _report_files(Path(path))):
        try:
            reports.append(Report.load(file))
        except ReportError as error:
            unreadable.append(error)
            print(f"inplace-lens: {error}", file=sys.stderr)
    merged = merge_reports(reports)
    save_outputs(merged, arguments)
    Presenter(sys.stdout).show_rest(merged)
    if not merged.findings and not unreadable:
        print("No findings.")
    return 2 if unreadable else int(bool(merged.findings))


def _report_files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"there is no {path}. Give the folder that was passed to `run --report-dir`.")
    if not path.is_dir():
        return [path]
    files = sorted(path.rglob(REPORT_PATTERN))
    if not files and not any(path.glob("run-*")):
        raise UserError(f"no run has written into {path}. Give the folder that was passed to `run --report-dir`.")
    return files
