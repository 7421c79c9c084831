class Masked(nn.Linear):
    def forward(self, x):
        self.weight *= torch.ones(4, 4).tril()  #-
        return F.linear(x, self.weight, self.bias)  #-
#+        return F.linear(x, self.weight * torch.ones(4, 4).tril(), self.bias)


net = nn.Sequential(Masked(4, 4), mlp())
train(net)
