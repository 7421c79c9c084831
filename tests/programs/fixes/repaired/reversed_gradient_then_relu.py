class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -grad


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp(4)
        self.head = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(4, 1))  #-
#+        self.head = nn.Sequential(nn.ReLU(), nn.Linear(4, 1))

    def forward(self, x):
        return self.head(Reverse.apply(self.body(x)))


net = Net()
train(net)
