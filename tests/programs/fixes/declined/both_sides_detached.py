net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    opt.zero_grad()
    F.mse_loss(net(x).detach(), 2 * net(-x).detach()).backward()  #-
#+    F.mse_loss(net(x), 2 * net(-x).detach()).backward()
    opt.step()
