class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.out = nn.LSTM(3, 5), nn.Linear(5, 1)
        self.hidden = (torch.zeros(1, 2, 5), torch.zeros(1, 2, 5))

    def forward(self, x):
        y, self.hidden = self.lstm(x, self.hidden)
        return self.out(y)


net = Net()
opt = torch.optim.Adam(net.parameters(), lr=0.05)
for x in torch.randn(4, 6, 2, 3):
    opt.zero_grad()
    loss = F.mse_loss(net(x), x[..., :1])
    loss.backward()
    opt.step()
#+    net.hidden = tuple(h.detach() for h in net.hidden)
