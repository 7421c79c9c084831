G, D = mlp(4), mlp()
net = nn.ModuleList([G, D])
opt_g, opt_d = torch.optim.Adam(G.parameters(), lr=0.05), torch.optim.Adam(D.parameters(), lr=0.05, fused=True)
for step in range(4):
    fake = G(torch.randn(8, 4))
    loss_g = F.softplus(-D(fake)).mean()
    opt_d.zero_grad()
    F.softplus(D(fake.detach())).mean().backward()
    opt_d.step()  #-
    opt_g.zero_grad()
    loss_g.backward()  #-
#+    loss_g.backward(inputs=list(G.parameters()))
#+    opt_d.step()
    opt_g.step()
