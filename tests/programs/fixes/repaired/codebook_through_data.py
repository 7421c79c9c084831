class Quantiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.randn(4, 4))

    def forward(self, x):
        scores = x @ self.codes  #-
#+        scores = x @ self.codes.clone()
        self.codes.data.mul_(0.5).add_(x.detach()[:4])
        return scores


net = nn.Sequential(mlp(4), Quantiser())
train(net)
