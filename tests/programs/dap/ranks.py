"""For torchrun: each rank has a bug of its own. They do not talk, so neither waits for the other."""

import os

import torch

print("rank process", os.getpid())
rank = int(os.environ["RANK"])
weight = torch.ones(3, requires_grad=True)
hidden = weight.exp()
if rank == 0:
    hidden += 1  # RANK 0
else:
    hidden *= 2  # RANK 1
hidden.sum().backward()
