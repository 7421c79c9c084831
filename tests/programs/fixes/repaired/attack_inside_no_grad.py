def attack(x):
#+  with torch.enable_grad():
    x = x.clone().requires_grad_()
    (slope,) = torch.autograd.grad(net(x).sum(), x)
    return (x + 0.1 * slope.sign()).detach()


net = mlp()
train(net)
with torch.no_grad():
    net[0].bias += net(attack(torch.randn(8, 4))).mean()
