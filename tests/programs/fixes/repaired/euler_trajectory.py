class Net(nn.Linear):
    def forward(self, x):
        path = torch.zeros(5, 8, 4)
        path[0] = x
        for t in range(4):
            path[t + 1] = path[t] + 0.1 * torch.sin(path[t]) * super().forward(path[t])  #-
#+            now = path[t].clone()
#+            path[t + 1] = now + 0.1 * torch.sin(now) * super().forward(now)
        return path


net = Net(4, 4)
train(net)
