class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.memory = mlp(4), None

    def forward(self, x):
        h = self.body(x)
        context = h if self.memory is None else torch.cat([self.memory, h])
        self.memory = h  #-
#+        self.memory = h.detach()
        return (h @ context.t()).softmax(1) @ context


net = Net()
train(net)
