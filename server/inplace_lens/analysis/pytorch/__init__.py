"""A model of torch for the interpreter: abstract tensors, the graph that autograd would build, and its events."""
