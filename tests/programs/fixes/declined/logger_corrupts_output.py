def preview(images):
    images = images.detach()
    images *= 255  #-
#+    images = images * 255
    return images.byte()


net = mlp(4)
opt = torch.optim.SGD(net.parameters(), lr=0.001)
for x in torch.randn(4, 8, 4):
    out = net(x).sigmoid()
    preview(out)
    opt.zero_grad()
    F.mse_loss(out, x).backward()
    opt.step()
