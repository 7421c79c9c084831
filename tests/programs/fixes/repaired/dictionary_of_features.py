class Net(nn.Linear):
    def forward(self, x):
        batch = {"features": super().forward(x).relu()}
        batch["features"][:, 0] = 1  #-
#+        batch["features"] = batch["features"].index_fill(1, torch.tensor([0]), 1)
        return batch["features"]


net = Net(4, 4)
train(net)
