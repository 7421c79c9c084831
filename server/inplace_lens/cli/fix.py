"""`inplace-lens fix`: run the program, try each fix, and print or apply the one that holds."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence

from inplace_lens.cli.programs import add_program_arguments, launch_from
from inplace_lens.findings import Finding, Launch, UserError
from inplace_lens.fixes import Fix, Verdict
from inplace_lens.fixes.diff import shown_path, unified_diff
from inplace_lens.fixes.proof import DEFAULT_TIME_LIMIT, Program, Repair, Repairer, Round, open_trials
from inplace_lens.launching import check_launch
from inplace_lens.report.terminal import print_finding, wants_colour
from inplace_lens.sources import SourceError, read_source, write_source

FIXED, NOT_FIXED = 0, 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The program is run several times, so whatever it writes or sends happens several times too."
    parser.add_argument("--apply", action="store_true", help="write the fix to the files, if it is certain enough")
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=_seconds,
        default=DEFAULT_TIME_LIMIT,
        help="for all runs together (default: %(default)g)",
    )
    add_program_arguments(parser)


def execute(arguments: argparse.Namespace) -> int:
    launch = launch_from(arguments)
    check_launch(launch)
    # A trial has a session of its own, so it must be ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    program = Program(functools.cache(read_source))
    with _progress() as progress, open_trials(launch, lambda: False, arguments.time_limit) as trials:
        repair = Repairer(trials, progress, functools.partial(_predict, launch)).repair(program)
    for one_round in repair.rounds:
        _print_round(one_round)
    if repair.obstacle:
        _print_choices(repair)
        print(f"Nothing was changed: {repair.obstacle}.")
        return NOT_FIXED
    if repair.result is None:
        print("Nothing to fix: the program ran without an autograd error.")
        return FIXED
    fixed = repair.result.program
    _print_diff(program, fixed)
    print(_summary([one_round.chosen.fix for one_round in repair.rounds if one_round.chosen]))
    if arguments.apply:
        _write(program, fixed)
    names = ", ".join(map(shown_path, fixed.edited))
    advice = "Put --apply before the script" if "--apply" in launch.args else "Add --apply"
    print(f"Applied to {names}." if arguments.apply else f"Nothing was changed. {advice} to write this fix.")
    return FIXED


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def _predict(launch: Launch, program: Program) -> Sequence[Finding]:
    from inplace_lens.analysis import Analyzer

    if launch.program is not None:
        with contextlib.suppress(SourceError):
            return Analyzer([launch.cwd], program.load).analyze(os.path.abspath(launch.program)).findings
    return ()


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not wants_colour(sys.stderr):
        yield lambda message: print(message, file=sys.stderr, flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda message: status.update(Text(message))


def _print_round(one_round: Round) -> None:
    print_finding(one_round.problem.finding, sys.stdout)
    for attempt in one_round.attempts:
        fix = attempt.fix
        print(f"{'*' if attempt is one_round.chosen else ' '} {fix.verdict.value:<9}{fix.title}\n{'':11}{fix.reason}")
    print()


def _print_choices(repair: Repair) -> None:
    """The diff of each fix that is still in the running, with the fixes of earlier rounds."""
    if not repair.rounds:
        return
    original = repair.rounds[0].problem.program
    choices = [
        attempt
        for attempt in repair.rounds[-1].attempts
        if attempt.fix.verdict is not Verdict.REJECTED or attempt.differs
    ]
    for number, attempt in enumerate(choices, 1):
        print(f"Choice {number} ({attempt.fix.verdict.value}): {attempt.fix.title}. {attempt.fix.caveat}".rstrip())
        _print_diff(original, attempt.program)
    if not choices and len(repair.rounds) > 1:
        print("The fixes so far:")
        _print_diff(original, repair.rounds[-1].problem.program)


def _print_diff(before: Program, after: Program) -> None:
    diff = "".join(unified_diff(before.load(path), source) for path, source in after.edited.items())
    if not wants_colour(sys.stdout):
        print(diff)
        return
    from rich.console import Console
    from rich.syntax import Syntax

    Console(force_terminal=True).print(Syntax(diff, "diff", theme="ansi_dark", word_wrap=True))


def _summary(fixes: list[Fix]) -> str:
    verdict = Verdict.PROVEN if all(fix.verdict is Verdict.PROVEN for fix in fixes) else Verdict.RUNS
    differences = [fix.gradient_difference for fix in fixes if fix.gradient_difference is not None]
    if not differences:
        return f"Verdict: {verdict.value}. There is no reference to compare the gradients with."
    return f"Verdict: {verdict.value}. Largest gradient difference from the reference: {max(differences):.3g}."


def _write(before: Program, after: Program) -> None:
    """All files are checked first, so that a fix is never half applied for a reason that could be seen coming."""
    for path in after.edited:
        if read_source(path).digest != before.load(path).digest:
            raise UserError(f"{path} was changed while the fixes were tried, so nothing was written. Run `fix` again.")
        if not os.access(path, os.W_OK):
            raise UserError(f"{path} is read-only, so nothing was written. Make it writable, or apply the diff above.")
    for source in after.edited.values():
        write_source(source)
