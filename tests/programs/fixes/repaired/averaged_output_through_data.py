class Net(nn.Linear):
    def forward(self, x):
        y = super().forward(x).exp()
        y.data /= 2  #-
#+        y = y / 2
        return y


net = Net(4, 2)
train(net)
