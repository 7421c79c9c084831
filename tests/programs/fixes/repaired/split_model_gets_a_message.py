client, server = mlp(4), mlp()
net = nn.ModuleList([client, server])
optimizers = {name: torch.optim.SGD(part.parameters(), lr=0.1) for name, part in net.named_children()}
for x in torch.randn(4, 8, 4):
    sent = client(x)
    received = sent.detach().requires_grad_()
    F.mse_loss(server(received), x[:, :1]).backward()
    message = received.grad.clone()
#+    sent.backward(message)
    for name, optimizer in optimizers.items():
        optimizer.step()
        optimizer.zero_grad()
    sent.backward(message)  #-
