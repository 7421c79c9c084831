class Cancelled(Exception):
    """The caller no longer wants the result."""
