"""All that runs inside the user's program. It imports only the standard library, torch, `findings` and plain text.

This module and `options` do not import torch, so the front ends can read them.
"""
