"""Analyse large bodies of working code, and list every error and warning to be judged.

    python -m tools.benchmarks.corpus [PACKAGE_OR_FOLDER ...]     (default: the installed torch and transformers)

It fails on a crash, and on more than one false error or warning per 100,000 lines. A finding counts as false unless
corpus_proofs.py makes torch raise for it.
"""

from __future__ import annotations

import argparse
import importlib.util
import sys
import time
import traceback
from pathlib import Path

from inplace_lens.analysis import Analyzer, merge_findings
from inplace_lens.findings import Finding, Severity
from inplace_lens.sources import SourceError
from tools.benchmarks.corpus_proofs import is_proven

LINES_PER_ALARM = 100_000


def folder_of(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name).resolve()
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        sys.exit(f"{name} is neither a folder nor an installed package.")
    return Path(spec.origin).parent


def describe(finding: Finding, root: Path) -> str:
    rows = [f"{finding.severity.value}[{finding.kind.value}]"]
    for role in ("cause", "saved", "origin", "backward"):
        if place := getattr(finding, role):
            text = (place.source or "").strip().partition("\n")[0]
            rows.append(f"  {role} {place.path.removeprefix(str(root))}:{place.line}: {text}")
    return "\n".join(rows)


def survey(root: Path) -> bool:
    analyzer, found, lines, crashes, start = Analyzer([str(root)]), [], 0, 0, time.process_time()
    for path in sorted(root.rglob("*.py")):
        lines += path.read_bytes().count(b"\n")
        try:
            found += [each for each in analyzer.analyze(str(path)).findings if each.severity is not Severity.HINT]
        except SourceError as error:
            print(error)
        except Exception:
            crashes += 1
            print(f"crash on {path}\n{traceback.format_exc(limit=-3)}")
    seconds, alarms, false = time.process_time() - start, merge_findings(found), 0
    for finding in alarms:
        proven = finding.cause is not None and is_proven(finding.cause.path, finding.cause.source or "")
        false += not proven
        print("proven" if proven else "NOT PROVEN", describe(finding, root))
    counts = f"{crashes} crashes, {len(alarms)} errors and warnings, {false} of them not proven"
    print(f"{root.name}: {lines} lines, {counts}, {seconds:.1f} s of CPU", flush=True)
    return not crashes and false * LINES_PER_ALARM <= lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", default=["torch", "transformers"])
    results = [survey(folder_of(name)) for name in parser.parse_args().targets]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
