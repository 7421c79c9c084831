class Net(nn.Linear):
    def forward(self, x):
        rows, columns = torch.meshgrid(torch.arange(8.0), torch.arange(4.0), indexing="ij")
        rows += super().forward(x)  #-
#+        rows = rows + super().forward(x)
        return (rows * columns).sin()


net = Net(4, 4)
train(net)
