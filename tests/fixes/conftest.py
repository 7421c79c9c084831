"""One forking server for all the proofs here, so that torch is imported once."""

import contextlib
import functools
import sys

import pytest

from inplace_lens.findings import Launch
from inplace_lens.fixes.proof.processes import ForkingStarter
from inplace_lens.fixes.proof.trials import Trials

ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.fixture(scope="session")
def trials_in():
    """Makes the trials of the `main.py` in a folder."""

    def make(starter, folder, time_limit=300):
        launch = Launch(sys.executable, str(folder), program="main.py", env=ENVIRONMENT)
        return Trials(starter, launch, lambda: False, time_limit)

    with contextlib.closing(ForkingStarter()) as starter:
        yield functools.partial(make, starter)
