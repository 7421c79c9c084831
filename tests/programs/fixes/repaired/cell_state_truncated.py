net = nn.LSTMCell(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
h, c, loss = torch.zeros(2, 4), torch.zeros(2, 4), 0
for t, x in enumerate(torch.randn(12, 2, 3), 1):
    h, c = net(x, (h, c))
    loss = loss + (h - 0.5).pow(2).mean()
    if t % 3 == 0:
        opt.zero_grad()
        loss.backward()
        opt.step()
        loss = 0
#+        h, c = h.detach(), c.detach()
