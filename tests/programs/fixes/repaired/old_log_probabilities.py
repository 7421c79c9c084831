net, x = mlp(), torch.randn(8, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
old_logp = F.logsigmoid(net(x))  #-
#+old_logp = F.logsigmoid(net(x)).detach()
for epoch in range(4):
    logp = F.logsigmoid(net(x))
    loss = -((logp - old_logp).exp() * x[:, :1]).mean() + 0.1 * logp.mean()
    opt.zero_grad()
    loss.backward(retain_graph=True)
    opt.step()
