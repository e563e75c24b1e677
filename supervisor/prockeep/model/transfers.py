"""What a supervisor hands to a client while it works. None of it is public."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from prockeep.model.jobs import Job
from prockeep.model.output import Piece
from prockeep.model.results.base import Answer


@dataclass(frozen=True, repr=False, eq=False)
class OutputBatch(Answer):
    job: Job
    pieces: list[Piece]
    cursor: str  # where it begins
    end: int
    more: bool
    is_last: bool  # what was asked for will not grow
    dropped_bytes: int  # missing just before it
    final_offset: int | None  # where the output ends, once no more can come
    terminal_size: tuple[int, int] | None = None  # its rows and columns now
    labels: dict[str, Any] | None = None  # for output in flight: the secrets behind its labels


@dataclass(frozen=True, repr=False, eq=False)
class Drawing(Answer):
    job: Job
    data: bytes
    offset: int  # it shows the output up to here
    terminal_size: tuple[int, int] = (0, 0)


class Printer(NamedTuple):
    job: str
    printed_at: str | None  # None while it is active


@dataclass(frozen=True, repr=False, eq=False)
class PrinterList(Answer):
    jobs: list[Printer]
    more: bool


@dataclass(frozen=True, repr=False, eq=False)
class Changed:
    token: str
    jobs: list[str] | None  # None if any may have changed
