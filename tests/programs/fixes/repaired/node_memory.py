net, memory = nn.GRUCell(4, 4), torch.zeros(10, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for x in torch.randn(4, 6, 4):
    nodes = torch.randperm(10)[:6]
    updated = net(x, memory[nodes])
    memory[nodes] = updated  #-
#+    memory[nodes] = updated.detach()
    opt.zero_grad()
    F.mse_loss(updated, x).backward()
    opt.step()
