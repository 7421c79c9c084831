"""Makes every Python process of a trial load the edited sources. It comes just before the tracer's on PYTHONPATH."""

import importlib
import os
import runpy
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
TRACER_BOOT = os.path.join(os.path.dirname(os.path.dirname(HERE)), "boot", "sitecustomize.py")

if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    runpy.run_path(TRACER_BOOT)["load_package"]()
    importlib.import_module("inplace_lens.tracer.proof.overlay").install_from_environment()
    del sys.modules["sitecustomize"]
    importlib.import_module("sitecustomize")
