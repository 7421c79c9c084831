"""Wrong gradients that raise nothing: one write that the default level sees, and one that takes `thorough`."""

import torch

weight = torch.ones(4, requires_grad=True)
hidden = weight.exp()
hidden.data.mul_(2)  # DATA
hidden.sum().backward()

inputs = torch.ones(4)
array = inputs.numpy()
loss = (weight * inputs).sum()
array *= 3  # NUMPY
loss.backward()
print("trained")
