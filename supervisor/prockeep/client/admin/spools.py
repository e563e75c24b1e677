"""The spools of a home as parts to redact. They change in place, since a keeper may be appending to them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from prockeep.home import Home
from prockeep.keeper import spool
from prockeep.keeper.spool import OUTPUT_KINDS, SpoolRecord, TornSpool
from prockeep.model.output import Form, Piece, Stream
from prockeep.store.db.statements import Database
from prockeep.store.maintenance.redaction.output import OutputPart
from prockeep.store.output.appending import read_tip

_NO_END = 1 << 62


def unstored_parts(home: Home, attempts: dict[int, list[int]], db: Database, job: int) -> Iterator[OutputPart]:
    """Yield the output of a job that is in its spools and not yet in the database."""
    for attempt in sorted(attempts.get(job, ())):
        tip, (stored_attempt, position, *_) = read_tip(db, job)
        if attempt >= stored_attempt:
            folder = home.attempt_folder(job, attempt)
            yield from spool_parts(folder, position if attempt == stored_attempt else 0, tip.width)


def spool_parts(folder: str, position: int = 0, width: int = 0) -> Iterator[OutputPart]:
    """Yield the output in an attempt's spool from a position on, as one part for each segment."""
    with suppress(FileNotFoundError):
        for start in spool.segment_starts(folder):
            path, found = spool.segment_path(folder, start), list[SpoolRecord]()
            with suppress(FileNotFoundError, TornSpool):  # its keeper has just deleted it, or is writing its end
                found.extend(spool.records(path, start, max(start, position), _NO_END))
            output = [each for each in found if each.kind in OUTPUT_KINDS]
            pieces = [Piece(0, 0, Stream(each.kind), Form.OPEN, each.time, width, each.payload) for each in output]
            yield OutputPart(pieces, partial(_save, path, start, output))


def _save(path: str, start: int, old: list[SpoolRecord], pieces: list[Piece]) -> None:
    with suppress(FileNotFoundError), open(path, "r+b", buffering=0) as segment:
        for record, piece in zip(old, pieces, strict=True):
            if piece.data != record.payload:
                spool.overwrite(segment.fileno(), record.end - start, record, piece.data)
        os.fsync(segment.fileno())
