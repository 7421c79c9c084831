G, D = mlp(4), mlp()
net = nn.ModuleList([G, D])
opt_g, opt_d = torch.optim.Adam(G.parameters(), lr=0.02), torch.optim.Adam(D.parameters(), lr=0.02)
for step in range(4):
    fake = G(torch.randn(8, 4))
    opt_g.zero_grad()
    F.softplus(-D(fake)).mean().backward(retain_graph=True)
    opt_g.step()
    opt_d.zero_grad()
    loss_d = F.softplus(D(fake)).mean() + F.softplus(-D(torch.randn(8, 4) + 1)).mean()  #-
#+    loss_d = F.softplus(D(fake.detach())).mean() + F.softplus(-D(torch.randn(8, 4) + 1)).mean()
    loss_d.backward()
    opt_d.step()
