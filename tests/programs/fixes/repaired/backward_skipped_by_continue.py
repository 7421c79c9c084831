net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
total = 0
for i, x in enumerate(torch.randn(6, 8, 4)):
    total = total + net(x).pow(2).mean()
    if i % 2 == 0:
        continue
    opt.zero_grad()
    total.backward()
    opt.step()
#+    total = 0
