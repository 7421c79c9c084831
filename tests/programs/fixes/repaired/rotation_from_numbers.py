net = nn.ParameterList([torch.tensor(0.3)])
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 2):
    cos, sin = net[0].cos(), net[0].sin()
    turn = torch.tensor([[cos, -sin], [sin, cos]])  #-
#+    turn = torch.stack([torch.stack([cos, -sin]), torch.stack([sin, cos])])
    opt.zero_grad()
    F.mse_loss(x @ turn, x.flip(1)).backward()
    opt.step()
