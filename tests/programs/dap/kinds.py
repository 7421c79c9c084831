"""One bug of each kind, each swallowed; then bugs whose errors are mishandled, turned into an exit, or wrapped."""

import contextlib
import sys
import threading

import torch


def weights():
    return torch.ones(4, requires_grad=True)


def stale_graph():
    layer = torch.nn.Linear(4, 4)
    loss = layer(weights() * 2).sum()
    with torch.no_grad():
        layer.weight -= 0.1  # stale-graph
    loss.backward()


def overlapping_write():
    rows = (weights() * 2).expand(3, 4)
    rows += 1  # overlapping-write


def leaf_write():
    leaf = weights()
    leaf += 1  # leaf-write


def view_write():
    first, _ = (weights() * 2).chunk(2)
    first += 1  # view-write


def freed_graph():
    loss = weights().exp().sum()
    loss.backward()  # freed-graph
    loss.backward()


def graph_cut():
    hidden = (weights() * 2).detach()  # graph-cut
    hidden.sum().backward()


def inference_tensor():
    with torch.inference_mode():
        table = torch.ones(4) * 2  # inference-tensor
    (weights() * table).sum().backward()


def untracked_write():
    hidden = weights().exp()
    hidden.data.mul_(2)  # untracked-write
    hidden.sum().backward()


def unseen_write():
    hidden = weights().exp()  # BEFORE
    with torch._C.DisableTorchFunction():
        hidden.mul_(2)
    hidden.sum().backward()


def mishandled():
    try:
        weights().mul_(2)  # IN THREAD
    except RuntimeError:
        print({}["missing"])  # HANDLER


def exits():
    try:
        weights().mul_(3)  # BEFORE EXIT
    except RuntimeError:
        sys.exit(1)


for bug in (
    stale_graph,
    overlapping_write,
    leaf_write,
    view_write,
    freed_graph,
    graph_cut,
    inference_tensor,
    untracked_write,
    unseen_write,
):
    with contextlib.suppress(RuntimeError):
        bug()

for bug in (mishandled, exits):
    thread = threading.Thread(target=bug)
    thread.start()
    thread.join()

try:
    last = weights().exp()
    last += 1  # saved-overwritten
    last.sum().backward()
except RuntimeError as error:
    raise ValueError("the step failed") from error
