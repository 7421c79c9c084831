net = nn.GRUCell(4, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for sequence in torch.randn(3, 4, 8, 4):
    opt.zero_grad()
    h, loss = None, 0
    for x in sequence:
        h = net(x, h)
        loss += F.mse_loss(h, x)
        loss.backward()  #-
#+    loss.backward()
    opt.step()
