class Net(nn.Linear):
    def __init__(self):
        super().__init__(4, 1)
        self.kl = 0

    def forward(self, x):
        self.kl += self.weight.pow(2).sum()  #-
#+        self.kl = self.weight.pow(2).sum()
        return super().forward(x)


net = Net()
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    loss = net(x).pow(2).mean() + 0.1 * net.kl
    opt.zero_grad()
    loss.backward()
    opt.step()
