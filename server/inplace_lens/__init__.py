"""inplace-lens. This module is loaded inside the user's program, so it imports nothing at load time."""

__version__ = "0.1.0"
