class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        x = torch.tanh(self.first(x))
        y = F.relu(x, inplace=True)  #-
#+        y = F.relu(x)
        return x + self.second(y)


net = Block()
train(net)
