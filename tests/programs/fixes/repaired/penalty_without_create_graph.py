net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    x.requires_grad_()
    out = net(x)
    (slope,) = torch.autograd.grad(out.sum(), x)  #-
#+    (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
    penalty = slope.pow(2).mean()
    opt.zero_grad()
    (out.mean() + penalty).backward()
    opt.step()
