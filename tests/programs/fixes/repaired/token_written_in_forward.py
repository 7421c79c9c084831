class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.body = nn.Parameter(torch.randn(1, 4)), mlp()

    def forward(self, x):
        query = self.query
        query += x.mean(0)  #-
#+        query = query + x.mean(0)
        return self.body(x * query)


net = Net()
train(net)
