"""The `inplace-lens` command, run from the libraries beside this file.

They join this process's `sys.path` and never PYTHONPATH, so a traced program does not inherit them.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "libs"))
    from inplace_lens.cli.main import main

    sys.exit(main())
