"""Starts a child outside its own process group, as torchrun does, and waits."""

import os
import subprocess
import sys

child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
print("processes", os.getpid(), child.pid, "started", flush=True)
child.wait()
