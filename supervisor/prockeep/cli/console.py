"""Writing to stdout and stderr. Colour, fitted tables and progress are for terminals only."""

import errno
import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from prockeep.model.wire import to_json
from prockeep.text.printable import one_line, printable

if TYPE_CHECKING:
    from rich.progress import Progress

Cell = str | tuple[str, str]  # text, with or without a colour

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36, "dim": 2, "bold": 1}
_progress: list["Progress"] = []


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
            import select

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


def in_cli_words(hint: str) -> str:
    """Spell the arguments that a hint names as flags."""
    from prockeep.brief.audience import Audience  # most commands give no hint

    return Audience.CLI.hint(hint)


def note_gap(job: str, size: int) -> None:
    fate = (
        "are not in the fleet: see `output` under [fleet]" if "/" in job else "were dropped, and are no longer stored"
    )
    note(f"prockeep: gap: {size:,} bytes of {job}'s output {fate}")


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
    from rich.cells import cell_len, set_cell_size

    widths = [min(columns, max(cell_len(row[index][0][:columns]) for row in cells)) for index in range(len(cells[0]))]
    while sum(widths) + 2 * (len(widths) - 1) > columns and max(widths) > 2:
        widths[max(range(len(widths)), key=lambda index: (widths[index], index))] -= 1

    def fit(text: str, width: int) -> str:
        return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"

    lines = (
        "  ".join(paint(fit(text, width), colour) for (text, colour), width in zip(row, widths, strict=True))
        for row in cells
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def show_progress(what: str, done: int, total: int) -> None:
    if not os.isatty(2):
        return
    if not _progress:
        from rich.console import Console
        from rich.progress import Progress

        _progress.append(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
        _progress[0].add_task(what, total=None)
        _progress[0].start()
    _progress[0].update(_progress[0].task_ids[0], description=what, completed=done, total=total or None)


def end_progress() -> None:
    while _progress:
        _progress.pop().stop()
