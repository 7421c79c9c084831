cells = nn.ModuleList(nn.GRUCell(4, 4) for _ in range(2))
net, opt = cells, torch.optim.SGD(cells.parameters(), lr=0.3)
states = [torch.zeros(8, 4) for _ in cells]
for x in torch.randn(4, 8, 4):
    for i, cell in enumerate(cells):
        states[i] = cell(x, states[i])
        x = states[i]
    opt.zero_grad()
    (x - 0.5).pow(2).mean().backward()
    opt.step()
#+    states = [state.detach() for state in states]
