net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
history = []
for x in torch.randn(4, 8, 4):
    loss = net(x).square().mean()
    history.append(loss.detach_())  #-
#+    history.append(loss.detach())
    opt.zero_grad()
    loss.backward()
    opt.step()
