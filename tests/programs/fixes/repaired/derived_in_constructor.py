class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(4))
        self.scale = self.log_scale.exp()  #-

    def forward(self, x):
        return x * self.scale  #-
#+        return x * self.log_scale.exp()


net = nn.Sequential(Scale(), mlp())
train(net)
