features, photo = mlp(), torch.randn(6, 4)
net = nn.ParameterList([torch.randn(6, 4)])
opt = torch.optim.SGD(net.parameters(), lr=0.5)
wanted = features(photo)  #-
#+wanted = features(photo).detach()
for step in range(4):
    loss = F.mse_loss(features(net[0]), wanted)
    opt.zero_grad()
    loss.backward()
    opt.step()
