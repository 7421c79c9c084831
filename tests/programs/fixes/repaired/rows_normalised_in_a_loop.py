class Net(nn.Linear):
    def forward(self, x):
        y = super().forward(x)
        for i in range(len(y)):  #-
            y[i] /= y[i].norm()  #-
#+        y = y / y.norm(dim=1, keepdim=True)
        return y[:, :2]


net = Net(4, 3)
train(net)
