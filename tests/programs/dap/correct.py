"""A correct program, to step through."""

import json
import os
import sys

import torch


def double(values):
    return values * 2  # DOUBLE


weight = torch.ones(3, requires_grad=True)
hidden = weight.exp().clone().mul(1)  # FIRST
hidden += 1  # SECOND
hidden = double(hidden)  # THIRD
hidden.sum().backward()  # FOURTH
facts = {"argv": sys.argv[1:], "cwd": os.getcwd(), "name": __name__, "env": dict(os.environ), "path": sys.path}  # FIFTH
print(json.dumps(facts))
