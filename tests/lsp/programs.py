"""Small programs that are broken on purpose, and reports about them."""

import sys

from inplace_lens.findings import Finding, Kind, Launch, Report, Severity, TensorInfo
from inplace_lens.sources import read_source

SCRIPT = """\
import torch

weight = torch.ones(3, requires_grad=True)
scores = weight.exp()
scores.mul_(2)
scores.sum().backward()
"""
# The analyser cannot see through the table of functions, so only a run finds this one.
HIDDEN = """\
import torch

weight = torch.ones(3, requires_grad=True)
squash = getattr(torch, "pxe"[::-1])
scores = squash(weight)
print("forward done")
scores.mul_(2)
scores.sum().backward()
"""
HELPER = """\
def double(values):
    values.mul_(2)
    return values
"""
CALLER = """\
import torch
from helper import double

weight = torch.ones(3, requires_grad=True)
scores = weight.exp()
double(scores).sum().backward()
"""


def location_of(path, fragment):
    source = read_source(str(path))
    line, text = next((line, text) for line, text in enumerate(source.lines, 1) if fragment in text)
    column = text.index(fragment) + 1
    return source.locate(line, column, line, column + len(fragment))


def run_report(script, cause="scores.mul_(2)", saved="squash(weight)", backward="scores.sum().backward()", **fields):
    """What the tracer would report. A place is a fragment of the script, or a Location."""
    cause, saved, backward = (
        location_of(script, place) if isinstance(place, str) else place for place in (cause, saved, backward)
    )
    fields = {"operation": "mul_", "tensor": TensorInfo("scores", dtype="float32", shape=(3,))} | fields
    message = "this write changes a tensor that backward still needs"
    finding = Finding(
        Kind.SAVED_OVERWRITTEN, Severity.ERROR, message, cause, saved, backward=backward, observed=True, **fields
    )
    digests = {location.path: read_source(location.path).digest for location in finding.locations()}
    return Report((finding,), digests, Launch(sys.executable, str(script.parent), program=str(script)))
