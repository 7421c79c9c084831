"""Time from the extension's activation to its first squiggle: `python -m tools.benchmarks.first_squiggle`.

The editor has only the installed VSIX, a Python that has only torch, and a network namespace with only loopback.
Needs Linux with `unshare` and `ip`.
"""

from tools.dev.editor import playwright, run_in_editor
from tools.dev.shell import exit_with

WITHOUT_NETWORK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

if __name__ == "__main__":
    exit_with(lambda: run_in_editor([*WITHOUT_NETWORK, *playwright("benchmark", "first_squiggle")]))
