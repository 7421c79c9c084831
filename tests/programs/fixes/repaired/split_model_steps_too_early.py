client, server, probe = mlp(4), mlp(), nn.Linear(4, 1)
net = nn.ModuleList([client, server, probe])
optimizers = [torch.optim.SGD(part.parameters(), lr=0.1) for part in net]
for x in torch.randn(4, 8, 4):
    sent = client(x)
    received = sent.detach().requires_grad_()
    loss = F.mse_loss(server(received), x[:, :1]) + probe(sent).pow(2).mean()
    loss.backward(retain_graph=True)
#+    sent.backward(received.grad)
    for optimizer in optimizers:
        optimizer.step()
    print(loss.item())
    for optimizer in optimizers:
        optimizer.zero_grad()
    sent.backward(received.grad)  #-
