"""What a supervisor hands to a client while it works. None of it is public."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from prockeep.model.jobs import Job
from prockeep.model.output import Piece
from prockeep.model.results.base import Answer
from prockeep.model.results.replies import Reply


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Drawing(Answer):
    job: Job
    data: bytes
    offset: int  # it shows the output up to here
    terminal_size: tuple[int, int] = (0, 0)


class Printer(NamedTuple):
    job: str
    printed_at: str | None  # None while it is active


@dataclass(frozen=True)
class PrinterList(Answer):
    jobs: list[Printer]
    more: bool


@dataclass(frozen=True)
class Changed:
    token: str
    jobs: list[str] | None  # None if any may have changed


class FoundJson(NamedTuple):
    candidates: int = 0
    text: str | None = None  # the value stays text until it reaches the client, since it may be very large
    lines: list[int] | None = None
    is_valid: bool | None = None
    errors: tuple[str, ...] = ()
    note: str | None = None

    def put_in(self, reply: Reply) -> Reply:
        return replace(
            reply,
            parsed_json=self.text,
            json_candidates=self.candidates,
            json_lines=self.lines,
            schema_valid=self.is_valid,
            schema_errors=list(self.errors),
            note=self.note or reply.note,
        )
