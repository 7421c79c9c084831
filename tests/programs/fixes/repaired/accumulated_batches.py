net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
total = 0
for i, x in enumerate(torch.randn(8, 5, 4)):
    total += net(x).pow(2).mean()
    if i % 2:
        opt.zero_grad()
        total.backward(retain_graph=True)
        opt.step()
#+        total = 0
