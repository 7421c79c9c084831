net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    delta = torch.zeros_like(x, requires_grad=True)
    for _ in range(2):
        (slope,) = torch.autograd.grad(net(x + delta).pow(2).mean(), delta)
        delta += 0.1 * slope.sign()  #-
        delta.clamp_(-0.15, 0.15)  #-
#+        delta.data = (delta + 0.1 * slope.sign()).clamp(-0.15, 0.15)
    opt.zero_grad()
    net(x + delta).pow(2).mean().backward()
    opt.step()
