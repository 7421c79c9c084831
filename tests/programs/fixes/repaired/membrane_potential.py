class Neuron(nn.Linear):
    potential = 0

    def forward(self, x):
        self.potential = 0.8 * self.potential + super().forward(x)
        return torch.sigmoid(self.potential)


net = Neuron(4, 2)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
for frames in torch.randn(4, 3, 8, 4):
    rate = sum(net(x) for x in frames)
    opt.zero_grad()
    rate.pow(2).mean().backward()
    opt.step()
#+    net.potential = net.potential.detach()
