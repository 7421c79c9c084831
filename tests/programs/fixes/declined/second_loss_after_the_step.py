net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    opt.zero_grad()
    out = net(x)
    F.mse_loss(out, x[:, :1]).backward(retain_graph=True)
    opt.step()  #-
    out.abs().mean().backward()
#+    opt.step()
