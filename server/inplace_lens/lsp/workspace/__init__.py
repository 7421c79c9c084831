"""The files as the editor has them, and its settings."""
