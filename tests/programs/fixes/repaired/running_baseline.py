net = mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
baseline = torch.zeros(())
for x in torch.randn(4, 8, 4):
    score = net(x)
    loss = (score - baseline).pow(2).mean()
    baseline = 0.9 * baseline + 0.1 * score.mean()  #-
#+    baseline = 0.9 * baseline + 0.1 * score.mean().detach()
    opt.zero_grad()
    loss.backward()
    opt.step()
