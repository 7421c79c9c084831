"""The one exception that front ends show without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message is one sentence with the cause, then the remedy."""
