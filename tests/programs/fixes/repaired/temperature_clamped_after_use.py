class Net(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)
        self.temperature = nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        logits = super().forward(x) / self.temperature  #-
#+        logits = super().forward(x) / self.temperature.clone()
        with torch.no_grad():
            self.temperature.clamp_(0.5, 1.01)
        return logits


net = Net()
train(net)
