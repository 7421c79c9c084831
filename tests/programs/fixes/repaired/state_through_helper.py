def train_step(x, state):
    out, state = net(x, state)
    opt.zero_grad()
    out.pow(2).mean().backward()
    opt.step()
    return state  #-
#+    return state.detach()


net = nn.GRU(3, 4)
opt = torch.optim.SGD(net.parameters(), lr=0.3)
state = None
for x in torch.randn(4, 5, 2, 3):
    state = train_step(x, state)
