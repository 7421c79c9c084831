"""Findings that stay on their lines as the code changes."""
