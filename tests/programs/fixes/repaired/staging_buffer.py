net, staging = mlp(), torch.empty(8, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for batches in torch.randn(4, 2, 8, 4):
    loss = 0
    for batch in batches:
        staging.copy_(batch)
        loss = loss + net(staging).pow(2).mean()  #-
#+        loss = loss + net(batch).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
