backbone, net = mlp(4), mlp()
opt = torch.optim.SGD(net.parameters(), lr=0.1)


@torch.inference_mode()  #-
#+@torch.no_grad()
def embed(x):
    return backbone(x)


for x in torch.randn(4, 8, 4):
    opt.zero_grad()
    net(embed(x)).pow(2).mean().backward()
    opt.step()
