encoder, head, adversary = mlp(4), mlp(), mlp()
net = nn.ModuleList([encoder, head, adversary])
opt_encoder, *optimizers = [torch.optim.SGD(part.parameters(), lr=0.1) for part in net]
for x in torch.randn(4, 8, 4):
    z = encoder(x)
    task, leak = F.mse_loss(head(z), x[:, :1]), F.mse_loss(adversary(z), x[:, 1:2])
    net.zero_grad()
    (task + leak).backward(retain_graph=True)
    for optimizer in optimizers:  #-
        optimizer.step()  #-
    opt_encoder.zero_grad()
    (task - 0.3 * leak).backward()  #-
#+    (task - 0.3 * leak).backward(inputs=list(encoder.parameters()))
#+    for optimizer in optimizers:
#+        optimizer.step()
    opt_encoder.step()
