def mask_first(scores):
    scores[:, 0] = 0


class Net(nn.Linear):
    def forward(self, x):
        scores = super().forward(x).softmax(1)  #-
#+        scores = super().forward(x).softmax(1).clone()
        mask_first(scores)
        return scores


net = Net(4, 3)
train(net)
