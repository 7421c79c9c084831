class Gated(nn.Linear):
    def forward(self, x):
        value, gate = super().forward(x).chunk(2, 1)
        gate.sigmoid_()  #-
        value.tanh_()  #-
#+        gate, value = gate.sigmoid(), value.tanh()
        return value * gate


net = nn.Sequential(Gated(4, 8), mlp())
train(net)
