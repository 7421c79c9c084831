net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    out = net(x)
    fit = F.mse_loss(out, x[:, :1])
    size = out.abs().mean()
    opt.zero_grad()
    fit.backward(retain_graph=True)
    opt.step()  #-
    opt.zero_grad()  #-
    size.backward()
    opt.step()
