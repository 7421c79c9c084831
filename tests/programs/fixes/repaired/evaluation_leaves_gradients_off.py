def evaluate(x):
    torch.set_grad_enabled(False)  #-
    return net(x).mean().item()


net = mlp()
evaluate(torch.randn(8, 4))
train(net)
