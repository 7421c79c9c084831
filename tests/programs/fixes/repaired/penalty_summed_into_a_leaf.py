net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    size = torch.tensor(0.0, requires_grad=True)  #-
#+    size = torch.tensor(0.0)
    for p in net.parameters():
        size += p.norm()
    opt.zero_grad()
    (net(x).pow(2).mean() + 0.1 * size).backward()
    opt.step()
