"""Proving fixes by running the program. The user's files are never touched; the program's own effects do happen."""

from inplace_lens.fixes.proof.proving import prove_fixes
from inplace_lens.fixes.proof.repairing import Repair, Repairer, Round
from inplace_lens.fixes.proof.trials import DEFAULT_TIME_LIMIT, Program, open_trials

__all__ = ["DEFAULT_TIME_LIMIT", "Program", "Repair", "Repairer", "Round", "open_trials", "prove_fixes"]
