class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(4, 4)
        self.cell.bias_hh[:4] = 1.0  #-
#+        self.cell.bias_hh.data[:4] = 1.0

    def forward(self, x, h):
        h = self.cell(x, h)
        out = h.sigmoid()
        out *= 2  #-
#+        out = out * 2
        return out, h


net, h = Net(), None
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for x in torch.randn(4, 8, 4):
    out, h = net(x, h)
    opt.zero_grad()
    F.mse_loss(out, x).backward()
    opt.step()
#+    h = h.detach()
