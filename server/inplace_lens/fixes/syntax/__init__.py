"""Questions about source text, and edits to it. Nothing here knows about findings' kinds or about remedies."""
