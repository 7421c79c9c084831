class Net(nn.GRUCell):
    state = None

    def reset_state(self):
        self.state = None

    def forward(self, x):
        self.state = super().forward(x, self.state)
        return self.state


net = Net(4, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for x in torch.randn(4, 8, 4):
#+    net.reset_state()
    opt.zero_grad()
    F.mse_loss(net(x), x).backward()
    opt.step()
