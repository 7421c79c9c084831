"""Generates the analyser's table of what torch saves, aliases and writes, by probing the real torch."""
