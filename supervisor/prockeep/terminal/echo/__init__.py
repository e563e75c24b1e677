"""Telling the echo of typed input from what a program answers."""
