net, x = mlp(), torch.randn(8, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
prediction = net(x)  #-
for step in range(4):
#+    prediction = net(x)
    loss = F.mse_loss(prediction, x[:, :1])
    opt.zero_grad()
    loss.backward()
    opt.step()
