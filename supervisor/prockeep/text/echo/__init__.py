"""Telling the echo of typed input from what a program answers."""

from prockeep.text.echo.drawn import DrawnEcho
from prockeep.text.echo.inputs import Echo, Typed, TypedEcho
from prockeep.text.echo.lines import LineEcho

__all__ = ["DrawnEcho", "Echo", "LineEcho", "Typed", "TypedEcho"]
