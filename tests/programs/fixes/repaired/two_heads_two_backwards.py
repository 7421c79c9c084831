trunk, left, right = mlp(4), nn.Linear(4, 1), nn.Linear(4, 1)
net = nn.ModuleList([trunk, left, right])
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    h = trunk(x)
    first = F.mse_loss(left(h), x[:, :1])
    second = F.mse_loss(right(h), x[:, 1:2])
    opt.zero_grad()
    first.backward()  #-
    second.backward()  #-
#+    (first + second).backward()
    opt.step()
