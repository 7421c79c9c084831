"""`inplace-lens run --listen`: the options that let an editor attach to a job."""

from __future__ import annotations

import ipaddress
import json
import socket
import sys
from dataclasses import replace

from inplace_lens.dap.backend import debugpy_folder
from inplace_lens.dap.configuration import LOOPBACK
from inplace_lens.findings import UserError
from inplace_lens.findings.codec import encode
from inplace_lens.tracer.debugger.messages import LISTENING_PLUGIN, Listening
from inplace_lens.tracer.options import Options


def listening_options(address: str, options: Options) -> Options:
    """`address` is `[HOST:]PORT`, where port 0 picks a free one. Raises `UserError` if it cannot be listened on."""
    host, port = _try_binding(*parse_address(address))
    if not ipaddress.ip_address(host).is_loopback:
        print(
            f"inplace-lens: warning: whoever can reach {host}:{port} can run code as you. "
            f"Prefer {LOOPBACK} and an SSH tunnel.",
            file=sys.stderr,
        )
    settings = json.dumps(encode(Listening(host, port, debugpy_folder())))
    return replace(options, plugins={**options.plugins, LISTENING_PLUGIN: settings})


def parse_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) >= 2**16:
        raise UserError(f"--listen needs [HOST:]PORT with a port up to 65535, not `{address}`. Try `--listen 5678`.")
    return host.strip("[]") or LOOPBACK, int(port)


def _try_binding(host: str, port: int) -> tuple[str, int]:
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            name = probe.getsockname()
            return name[0], name[1]
    except (OSError, TypeError) as error:
        raise UserError(f"cannot listen on {host}:{port}: {error}. Choose another address.") from None
