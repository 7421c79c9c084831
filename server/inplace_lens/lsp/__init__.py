"""The language server: shows what the analyser predicts and what runs observed, and offers the fixes.

All state lives on the event loop. Analysis, fix suggestion and proofs run on other threads, on immutable sources.
"""
