actor, critic = mlp(), mlp()
net = nn.ModuleList([actor, critic])
opt_a, opt_c = torch.optim.SGD(actor.parameters(), lr=0.1), torch.optim.SGD(critic.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    delta = x[:, :1] - critic(x)
    critic_loss = delta.pow(2).mean()
    actor_loss = -(F.logsigmoid(actor(x)) * delta).mean()  #-
#+    actor_loss = -(F.logsigmoid(actor(x)) * delta.detach()).mean()
    opt_c.zero_grad()
    critic_loss.backward(retain_graph=True)
    opt_c.step()
    opt_a.zero_grad()
    actor_loss.backward()
    opt_a.step()
