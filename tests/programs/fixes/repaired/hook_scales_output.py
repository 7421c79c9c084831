def amplify(module, args, output):
    output *= 2  #-
#+    return output * 2


net = mlp()
net[1].register_forward_hook(amplify)
train(net)
