"""The half of a proof that runs inside the user's program: edited sources, the reference, recorded gradients.

This module, `settings` and `overlay` do not import torch.
"""
