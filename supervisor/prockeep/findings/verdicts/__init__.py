"""Verdicts: which failed tests and errors are new, still there, fixed or flaky, from one run to the next."""
