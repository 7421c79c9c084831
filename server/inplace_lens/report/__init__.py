"""Findings in; text, JSON, SARIF and HTML out.

The tracer imports `plain` inside the user's program, so this module imports nothing.
"""
