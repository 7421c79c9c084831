actor, critic = mlp(), mlp()
net = nn.ModuleList([actor, critic])
opt = torch.optim.SGD(net.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    delta = x[:, :1] - critic(x)
    critic_loss = delta.pow(2).mean()
    actor_loss = -(F.logsigmoid(actor(x)) * delta).mean()  #-
#+    actor_loss = -(F.logsigmoid(actor(x)) * delta.detach()).mean()
    opt.zero_grad()
    critic_loss.backward()
    actor_loss.backward()
    opt.step()
