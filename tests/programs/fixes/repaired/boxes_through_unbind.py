class Boxes(nn.Linear):
    def forward(self, x):
        boxes = super().forward(x)
        left, top, right, bottom = boxes.unbind(1)  #-
        left *= 2  #-
        right *= 2  #-
#+        boxes = boxes * torch.tensor([2.0, 1, 2, 1])
        return boxes


net = nn.Sequential(Boxes(4, 4), mlp())
train(net)
