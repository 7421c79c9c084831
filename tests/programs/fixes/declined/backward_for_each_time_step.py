net = nn.GRUCell(4, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for sequence in torch.randn(3, 4, 8, 4):
    opt.zero_grad()
    h = None
    for x in sequence:
        h = net(x, h)
        F.mse_loss(h, x).backward()  #-
#+        F.mse_loss(h, x).backward(retain_graph=True)
    opt.step()
