net, teacher = mlp(4), mlp(4).requires_grad_(False)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for x in torch.randn(4, 8, 4):
    loss = F.mse_loss(teacher(net(x)), x)
    opt.zero_grad()
#+    loss.backward()
    for slow, fast in zip(teacher.parameters(), net.parameters()):
        slow.data.mul_(0.5).add_(fast.data, alpha=0.5)
    loss.backward()  #-
    opt.step()
