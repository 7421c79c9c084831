class Net(nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        y[:, 0] = y[:, 0] * y[:, 1]  #-
        y[:, 2] = y[:, 2] ** 2  #-
#+        y = torch.stack([y[:, 0] * y[:, 1], y[:, 1], y[:, 2] ** 2], 1)
        return y


net = Net(4, 3)
train(net)
