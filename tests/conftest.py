import os

import pytest

# Tests share two cores, and a forked child hangs if its parent has started OpenMP's threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest.register_assert_rewrite("tests.support")
