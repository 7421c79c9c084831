from torch.utils.checkpoint import checkpoint


class Net(nn.Linear):
    def block(self, x):
        y = super().forward(x).sigmoid()
        y += 1  #-
#+        y = y + 1
        return y.sin()

    def forward(self, x):
        return checkpoint(self.block, x, use_reentrant=False)


net = Net(4, 4)
train(net)
