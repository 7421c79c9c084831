net, history = mlp(), torch.zeros(8, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 4):
    history[1:] = history[:-1]  #-
#+    history[1:] = history[:-1].clone()
    history[0] = x
    opt.zero_grad()
    net(history).pow(2).mean().backward()
    opt.step()
