"""From what was recorded to findings. This runs only when something is wrong, so it may be slow."""
