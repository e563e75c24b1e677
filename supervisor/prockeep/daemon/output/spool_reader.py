"""Reading an attempt's spool, whatever has been dropped from it or damaged in it."""

import logging
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from prockeep.keeper import spool
from prockeep.keeper.protocol import read_report
from prockeep.keeper.spool import Mark, SpoolRecord, TornSpool

_OPENING = re.compile(b"|".join(spool.OPENINGS.values()))
_FRAME_BYTES = spool.HEADER.size + spool.CHECKSUM.size

log = logging.getLogger("prockeep")


class Dropped(NamedTuple):
    """The spool is gone up to this mark."""

    floor: Mark


class Damaged(NamedTuple):
    """Nothing can be trusted up to this position. How much output that was is a best guess."""

    end: int
    size: int
    newlines: int


def read_spool(folder: str, position: int, end: int, floor: Mark) -> Iterator[SpoolRecord | Dropped | Damaged]:
    """Yield the records between two positions, and a marker for each stretch that is gone or damaged."""
    while position < end:
        if floor.position > position:
            yield Dropped(floor)
            position = floor.position
            continue
        starts = _segment_starts(folder)
        index, before = bisect_right(starts, position), position
        with suppress(OSError, TornSpool):
            if index:
                path = spool.segment_path(folder, starts[index - 1])
                for record in spool.records(path, starts[index - 1], position, end):
                    position = record.end
                    yield record
        if position == before and (floor := _saved_floor(folder)).position <= position:
            following = min([*starts[index : index + 1], end])
            damaged = _up_to_next_record(folder, starts[index - 1], position, following) if index else None
            yield (damaged := damaged or Damaged(following, following - position, 0))
            position = damaged.end


def end_of_records(folder: str, position: int) -> int:
    """Find how far a keeper that is out of reach has written whole records, from a position that it has passed."""
    with suppress(OSError, IndexError, TornSpool):
        start = spool.segment_starts(folder)[-1]
        position = max(position, start)
        for record in spool.records(spool.segment_path(folder, start), start, position, end_on_disk(folder)):
            position = record.end
    return position


def end_on_disk(folder: str) -> int:
    """Find where the spool ends, for a keeper that died before it could say."""
    with suppress(OSError, IndexError):
        start = spool.segment_starts(folder)[-1]
        return start + os.path.getsize(spool.segment_path(folder, start))
    return 0


def delete_before(folder: str, position: int) -> None:
    """Delete the segments that are stored, in place of a keeper that has gone."""
    with suppress(OSError):
        for start in _segment_starts(folder):
            if start + os.path.getsize(path := spool.segment_path(folder, start)) <= position:
                os.unlink(path)


def _segment_starts(folder: str) -> list[int]:
    try:
        return spool.segment_starts(folder)
    except FileNotFoundError:
        return []


def _saved_floor(folder: str) -> Mark:
    """Read the floor that the keeper saves before it deletes a segment. A read can meet that write half done."""
    report = read_report(folder) or read_report(folder) or {}
    return Mark(*report.get("floor", ()))


def _up_to_next_record(folder: str, start: int, position: int, limit: int) -> Damaged | None:
    """Find the first record after a damaged one, and keep the damaged segment beside the database."""
    path = spool.segment_path(folder, start)
    kept = os.path.join(folder, "..", "..", f"{os.path.basename(folder)}.spool-{start}.damaged")
    with suppress(OSError):
        os.link(path, kept)
        log.warning("the spool is damaged at %d; it is kept as %s", position, os.path.normpath(kept))
    with suppress(OSError), open(path, "rb") as segment:
        segment.seek(position - start)
        data = segment.read(limit - position)
        size = found.start() if (found := _OPENING.search(data, 1)) else limit - position
        return Damaged(position + size, max(1, size - _FRAME_BYTES), data.count(b"\n", _FRAME_BYTES, size))
    return None
