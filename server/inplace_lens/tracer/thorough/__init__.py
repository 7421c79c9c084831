"""Evidence that costs too much to gather always: checksums of saved tensors, and a look at them after each line."""
