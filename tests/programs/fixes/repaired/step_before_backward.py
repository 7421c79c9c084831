net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    loss = net(x).pow(2).mean()
#+    loss.backward()
    opt.step()
    opt.zero_grad()
    loss.backward()  #-
