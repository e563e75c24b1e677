"""Cursors: positions in output and in a search, as opaque strings. Users store them, so the form stays."""

import re
import zlib
from typing import Literal, NamedTuple

from prockeep.model.errors import ProckeepError, bad_argument, quoted
from prockeep.model.jobs import Job


class Shown(NamedTuple):
    """The start of a line that a reader already has. The checksum tells a redrawn line from a longer one."""

    chars: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, text: str) -> "Shown":
        return cls(len(text), zlib.crc32(text.encode()))


class Cursor(NamedTuple):
    job: int
    offset: int = 0
    stdout: Shown = Shown()
    stderr: Shown = Shown()

    def __str__(self) -> str:
        return _encode("c", [self.job, self.offset, *self.stdout, *self.stderr])

    @classmethod
    def parse(cls, text: str, job: int) -> "Cursor":
        numbers = _decode("c", text, 6)
        if numbers[0] != job:
            raise bad_argument(f"this cursor is for j{numbers[0]}, not j{job}", "use a cursor from the same job")
        return cls(job, numbers[1], Shown(*numbers[2:4]), Shown(*numbers[4:]))


class SearchCursor(NamedTuple):
    job: int
    line: int

    def __str__(self) -> str:
        return _encode("s", list(self))

    @classmethod
    def parse(cls, text: str) -> "SearchCursor":
        return cls(*_decode("s", text, 2))


def bad_cursor(text: str) -> ProckeepError:
    hint = "pass the cursor of an earlier reply of the same kind unchanged, or leave it out"
    return bad_argument(f"{quoted(text)} is not a cursor for this call", hint)


def _encode(prefix: str, numbers: list[int]) -> str:
    while len(numbers) > 2 and not numbers[-1]:
        numbers.pop()
    body = prefix + ".".join(f"{number:x}" for number in numbers)
    return f"{body}-{zlib.crc32(body.encode()) & 0xFFFF:04x}"  # a cursor that was copied wrongly is refused


def _decode(prefix: str, text: str, count: int) -> list[int]:
    if found := re.fullmatch(rf"{prefix}([0-9a-f]{{1,15}}(?:\.[0-9a-f]{{1,15}}){{1,{count - 1}}})-\w{{4}}", text):
        numbers = [int(part, 16) for part in found[1].split(".")]
        if _encode(prefix, numbers.copy()) == text:
            return numbers + [0] * (count - len(numbers))
    raise bad_cursor(text)


class Place(NamedTuple):
    """How far a reader has come in one job."""

    shown: Cursor | None = None  # it has been shown all output up to here
    told: int = 0  # it knows of the job's events up to this one
    trouble: str | None = None  # the kind of its last notice, until it is told that the job has recovered


class Showing(NamedTuple):
    """What an answer shows of one job: how it stands, and perhaps some of its output."""

    job: Job
    caught_up_to: Cursor | None = None  # nothing before this needs to be shown again
    page: tuple[int, Cursor] | None = None  # the first line and the end of an unbroken stretch
    begins_at: Cursor | None = None  # for a reader that has no place in the job yet
    is_only_listed: bool = False  # as a row of the briefing, which takes the place of no notice
    call: Literal["start", "restart"] | None = None  # if the call itself has set the job going
