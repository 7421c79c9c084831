net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for batches in torch.randn(4, 2, 8, 4):
    parts = []
    for x in batches:
        parts.append(net(x).pow(2).mean().item())  #-
#+        parts.append(net(x).pow(2).mean())
    opt.zero_grad()
    torch.tensor(parts).mean().backward()  #-
#+    torch.stack(parts).mean().backward()
    opt.step()
