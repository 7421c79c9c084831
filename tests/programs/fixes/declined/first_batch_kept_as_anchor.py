class Net(nn.Linear):
    anchor = None

    def forward(self, x):
        if self.anchor is None:
            self.anchor = super().forward(x).tanh().mean(0)  #-
#+            self.anchor = super().forward(x).tanh().mean(0).detach()
        return super().forward(x) - self.anchor


net = Net(4, 2)
train(net)
