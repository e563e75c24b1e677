"""Choosing the lines that explain a log. These are pure functions."""
