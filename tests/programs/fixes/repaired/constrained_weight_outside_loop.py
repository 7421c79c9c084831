net = nn.ParameterList([torch.zeros(4)])
x = torch.randn(8, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
shifted = net[0] * torch.arange(4.0)  #-
positive = shifted.exp()  #-
for step in range(4):
#+    positive = (net[0] * torch.arange(4.0)).exp()
    loss = (x @ positive - 1).pow(2).mean() + net[0].pow(2).sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
