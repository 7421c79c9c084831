from functools import cached_property


class Net(nn.Linear):
    @cached_property  #-
#+    @property
    def direction(self):
        return F.normalize(self.weight)

    def forward(self, x):
        return F.linear(x, self.direction, self.bias)


net = Net(4, 2)
train(net)
