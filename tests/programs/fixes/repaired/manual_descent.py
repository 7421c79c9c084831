net = nn.ParameterList([torch.randn(4), torch.zeros(1)])
w, b = net
for x in torch.randn(4, 8, 4):
    (x @ w + b - 1).pow(2).mean().backward()
    w -= 0.1 * w.grad  #-
    b -= 0.1 * b.grad  #-
#+    w.data -= 0.1 * w.grad
#+    b.data -= 0.1 * b.grad
    w.grad.zero_()
    b.grad.zero_()
