encoder, decoder, head = mlp(3), nn.Linear(3, 4), nn.Linear(3, 1)
net = nn.ModuleList([encoder, decoder, head])
opt_main = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()], lr=0.1)
opt_head = torch.optim.SGD(head.parameters(), lr=0.1)
for x in torch.randn(4, 8, 4):
    z = encoder(x)
    opt_main.zero_grad()
    F.mse_loss(decoder(z), x).backward(retain_graph=True)
    opt_main.step()
    opt_head.zero_grad()
    F.mse_loss(head(z), x[:, :1]).backward()  #-
#+    F.mse_loss(head(z.detach()), x[:, :1]).backward()
    opt_head.step()
