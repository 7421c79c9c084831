"""The debug adapter's half inside the program. `messages` is shared with the adapter, and imports no debugger."""
