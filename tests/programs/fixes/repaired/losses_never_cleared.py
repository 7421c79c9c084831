net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
losses = []
for episode in range(4):
#+    losses = []
    for x in torch.randn(3, 5, 4):
        losses.append(net(x).pow(2).mean())
    opt.zero_grad()
    torch.stack(losses).mean().backward()
    opt.step()
