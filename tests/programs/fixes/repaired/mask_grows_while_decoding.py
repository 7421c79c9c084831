class Net(nn.Linear):
    def forward(self, x):
        keep, total = torch.ones(8, 4), 0
        for t in range(3):
            total = total + (super().forward(x) * keep).tanh()
#+            keep = keep.clone()
            keep[:, t] = 0
        return total


net = Net(4, 4)
train(net)
