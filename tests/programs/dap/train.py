"""Overwrites a saved tensor in another file, in the fourth of five steps."""

import os
import sys

import torch
from layers import rescale, squash


def main():
    weight = torch.ones(2, 3, requires_grad=True)
    for step in range(5):
        gate = squash(weight * 2)  # LOOP
        target = gate if step == bad_step() else gate.clone()
        loss = rescale(target, step + 1).sum()  # CALL
        loss.backward()  # BACKWARD
    print("trained")


def bad_step():
    """With a file of steps as argument, each run takes the next one."""
    return STEPS[0] if STEPS else 3


STEPS = []
if len(sys.argv) > 1:
    with open(sys.argv[1], "r+") as file:
        STEPS = [int(word) for word in file.read().split()]
        file.seek(0)
        file.truncate()
        file.write(" ".join(map(str, STEPS[1:])))
print("started", os.getpid())
main()
