G, D = mlp(4), mlp()
net = nn.ModuleList([G, D])
opt_g, opt_d = torch.optim.SGD(G.parameters(), lr=0.2), torch.optim.SGD(D.parameters(), lr=0.2)
for step in range(4):
    fake = G(torch.randn(8, 4))
    opt_d.zero_grad()
    loss_d = F.softplus(D(fake)).mean() + F.softplus(-D(torch.randn(8, 4) + 1)).mean()  #-
#+    loss_d = F.softplus(D(fake.detach())).mean() + F.softplus(-D(torch.randn(8, 4) + 1)).mean()
    loss_d.backward()
    opt_d.step()
    opt_g.zero_grad()
    loss_g = F.softplus(-D(fake)).mean()
    loss_g.backward()
    opt_g.step()
