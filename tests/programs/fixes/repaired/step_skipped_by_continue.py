net = nn.GRU(4, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
h = None
for i, x in enumerate(torch.randn(6, 3, 2, 4)):
    out, h = net(x, h)
    out.pow(2).mean().backward()
#+    h = h.detach()
    if i == 2:
        continue
    opt.step()
    opt.zero_grad()
