import torch

layer = torch.nn.Linear(4, 4)
x = torch.randn(8, 4)

hidden = torch.tanh(layer(x))
hidden += x  # a skip connection
loss = hidden.square().mean()
loss.backward()
print("gradient norm:", layer.weight.grad.norm().item())
