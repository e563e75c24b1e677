"""Writing to stdout and stderr. Colour, fitted tables and progress are for terminals only."""

import errno
import json
import os
import select
import unicodedata
from bisect import bisect_left
from contextlib import suppress
from itertools import accumulate

from prockeep.model.wire import to_json
from prockeep.text.printable import one_line, printable, shortened

Cell = str | tuple[str, str]  # text, with or without a colour

_BAR_CELLS = 20
_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36, "dim": 2, "bold": 1}


class OutputClosed(Exception):
    def __init__(self, error: OSError) -> None:
        self.is_broken_pipe = error.errno == errno.EPIPE
        if not self.is_broken_pipe:
            note(f"prockeep: cannot write the output: {error.strerror}")


def write_bytes(data: bytes, descriptor: int = 1) -> None:
    remaining = memoryview(data)
    while remaining:
        try:
            remaining = remaining[os.write(descriptor, remaining) :]
        except BlockingIOError:  # Node leaves pipes in this mode
            select.select([], [descriptor], [])
        except OSError as error:
            raise OutputClosed(error) from None


def write(text: str) -> None:
    write_bytes(text.encode(errors="backslashreplace"))


def job_text(text: str) -> str:
    """Escape control characters for a terminal, since clean text may still hold some."""
    return printable(text) if os.isatty(1) else text


def note(text: str) -> bool:
    """Write a line to stderr, and return whether that worked."""
    with suppress(OSError):
        return os.write(2, printable(text).encode() + b"\n") > 0
    return False


def print_json(value: object) -> None:
    print_json_line(value, indent=2 if os.isatty(1) else None)


def print_json_line(value: object, indent: int | None = None) -> None:
    write(json.dumps(to_json(value), indent=indent) + "\n")


def paint(text: str, colour: str) -> str:
    is_coloured = colour and os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if is_coloured else text


def table(headings: list[str], rows: list[list[Cell]]) -> str:
    """Lay out a table. On a terminal the widest columns are cut until it fits."""
    cells = [[(heading, "bold") for heading in headings]]
    cells += [
        [(one_line(each), "") if isinstance(each, str) else (one_line(each[0]), each[1]) for each in row]
        for row in rows
    ]
    if os.isatty(1):
        return _fitted(cells, os.get_terminal_size(1).columns or 80)
    widths = [max(len(row[index][0]) for row in cells) for index in range(len(headings) - 1)]
    return "".join(
        "  ".join([*(text.ljust(width) for (text, _), width in zip(row, widths, strict=False)), row[-1][0]]).rstrip()
        + "\n"
        for row in cells
    )


def _fitted(cells: list[list[tuple[str, str]]], columns: int) -> str:
    widths = [min(columns, max(_width(row[index][0][:columns]) for row in cells)) for index in range(len(cells[0]))]
    while sum(widths) + 2 * (len(widths) - 1) > columns and max(widths) > 2:
        widths[max(range(len(widths)), key=lambda index: (widths[index], index))] -= 1

    def fit(text: str, width: int) -> str:
        if _width(text) > width:
            text = text[: bisect_left(list(accumulate(map(_width, text[: 4 * width]))), width)] + "…"
        return text + " " * (width - _width(text))

    lines = (
        "  ".join(paint(fit(text, width), colour) for (text, colour), width in zip(row, widths, strict=True))
        for row in cells
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def _width(text: str) -> int:
    """Count the cells that a terminal gives to a text."""
    if text.isascii():
        return len(text)
    drawn = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in drawn)


class _ProgressLine:
    """One line on a terminal's stderr, which is drawn over and finally erased."""

    is_shown = False

    def show(self, what: str, done: int, total: int) -> None:
        if os.isatty(2) and os.environ.get("TERM") != "dumb":
            filled = _BAR_CELLS * min(done, total) // total if total else 0
            bar = f" {'━' * filled}{'·' * (_BAR_CELLS - filled)} {done / total:.0%}" if total else "…"
            room = max(1, (os.get_terminal_size(2).columns or 80) - len(bar) - 1)
            self._draw(shortened(one_line(what), room) + bar)

    def end(self) -> None:
        if self.is_shown:
            self._draw("")

    def _draw(self, text: str) -> None:
        self.is_shown = bool(text)
        with suppress(OSError):
            os.write(2, f"\r{text}\x1b[K".encode())


progress = _ProgressLine()
