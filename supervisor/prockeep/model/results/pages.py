"""Output as users get it: pages, lines and screens."""

from dataclasses import dataclass, field
from typing import Any

from prockeep.model.jobs import Job
from prockeep.model.results.base import Answer
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class Page(Answer):
    job: Job
    first_line: int
    cursor: str
    more: bool
    dropped_bytes: int
    shown_lines: int | None = field(default=None, kw_only=True, metadata=only_with("shown_lines"))  # in a digest
    output: str


@dataclass(frozen=True)
class Line:
    job: str
    name: str | None
    line: int
    time: str
    stream: str
    text: str
    styles: list[Any] | None = field(default=None, metadata=only_with("styles"))  # pairs of text and style


@dataclass(frozen=True)
class Screen(Answer):
    job: Job
    rows: int
    cols: int
    cursor_row: int  # from 1
    cursor_col: int
    alternate: bool
    screen: str
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))  # of the last MiB, so it may be wrong


@dataclass(frozen=True)
class TerminalUpdate:
    rows: int
    cols: int
    is_whole: bool  # `data` draws the whole screen, on a terminal that has been reset to this size
    data: bytes
