class Centre(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = torch.zeros(4)

    def forward(self, x):
        self.mean = 0.5 * self.mean + 0.5 * x.mean(0)  #-
#+        self.mean = 0.5 * self.mean + 0.5 * x.mean(0).detach()
        return x - self.mean


net = nn.Sequential(mlp(4), Centre(), mlp())
train(net)
