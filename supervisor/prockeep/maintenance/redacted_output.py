"""Redacting a job's output, wherever its parts lie."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from sqlalchemy import func, select, text, update

from prockeep.model.output import Piece
from prockeep.search.indexing import remove_signature
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import bodies, chunks, logs, screens
from prockeep.store.output.appending import account, read_tip, replace_body
from prockeep.store.output.chunks import Draft, Stage, pack, unpack
from prockeep.store.output.sources import packed_from
from prockeep.text.redaction import Redactor

_MOST_JOINED = 16  # parts that one secret is looked for across

_THIS = chunks.c.id == given("chunk")
_NEXT = Statement(
    select(text("chunks.*"), bodies.c.spans, bodies.c.body)
    .select_from(chunks.join(bodies))
    .where(chunks.c.job == given("of"), chunks.c.start >= given("offset"))
    .order_by(chunks.c.start)
    .limit(1)
)
_INDEX_AGAIN = Statement(
    update(chunks).where(_THIS).values(stored_bytes=given("bytes"), stage=func.min(chunks.c.stage, int(Stage.SEALED)))
)
_SAVE_UNFINISHED = {
    name: Statement(update(logs).where(logs.c.job == given("of")).values(all_given([name])))
    for name in ("stdout", "stderr")
}
_OF_JOB = screens.c.job == given("of")
_SCREEN = Statement(select(text("*")).select_from(screens).where(_OF_JOB))
_SAVE_DRAWING = Statement(update(screens).where(_OF_JOB).values(drawing=given("drawing")))
_DROP_STATE = Statement(update(screens).where(_OF_JOB).values(state=None))


class OutputPart(NamedTuple):
    """A chunk, the unfinished lines, or a file of a spool."""

    pieces: list[Piece]
    save: Callable[[list[Piece]], object]


def redact_parts(parts: Iterable[OutputPart], redactor: Redactor, is_dry: bool) -> None:
    """Redact parts that follow each other."""
    for joined in _joined_where_needed(parts, redactor):
        redacted = iter(redactor.pieces([piece for part in joined for piece in part.pieces]))
        for part in joined:
            if (pieces := [next(redacted) for _ in part.pieces]) != part.pieces and not is_dry:
                part.save(pieces)


def _joined_where_needed(parts: Iterable[OutputPart], redactor: Redactor) -> Iterator[list[OutputPart]]:
    joined: list[OutputPart] = []
    for part in parts:
        joined.append(part)
        if len(joined) == _MOST_JOINED or not redactor.may_go_on([piece for each in joined for piece in each.pieces]):
            yield joined
            joined = []
    yield joined


def stored_parts(db: Database, job: int, step: Callable[[int], object]) -> Iterator[OutputPart]:
    offset = 0
    while row := _NEXT.row(db, of=job, offset=offset):
        yield OutputPart(list(unpack(packed_from(row))), partial(_save_chunk, db, row))
        offset = row["start"] + max(row["size"], 1)
        step(row["stored_bytes"])
    yield OutputPart(read_tip(db, job)[0].unfinished(), partial(_save_unfinished, db, job))


def _save_chunk(db: Database, row: sqlite3.Row, pieces: list[Piece]) -> None:
    """Store a redacted chunk. Its signature goes, since that tells which 4-grams occur; a supervisor makes another."""
    packed = pack(Draft(pieces, row["lines"]))
    replace_body(db, row["id"], packed)
    _INDEX_AGAIN.run(db, chunk=row["id"], bytes=packed.stored_bytes)
    remove_signature(db, row["id"], may_be_in_block=bool(dict(row).get("slot")))
    account(db, row["job"], packed.stored_bytes - row["stored_bytes"])


def _save_unfinished(db: Database, job: int, pieces: list[Piece]) -> None:
    for piece in pieces:
        _SAVE_UNFINISHED[piece.stream.label].run(db, of=job, **{piece.stream.label: piece.data})


def redact_screen(db: Database, job: int, redactor: Redactor, has_printed_any: bool, is_dry: bool) -> None:
    """Redact a job's saved screen. The emulator's own state cannot be searched, so it goes and the drawing stays."""
    if not (row := _SCREEN.row(db, of=job)):
        return
    drawing = redactor.drawing(row["drawing"], row["width"])
    if (has_printed_any or drawing != row["drawing"]) and not is_dry:
        _SAVE_DRAWING.run(db, of=job, drawing=drawing)
        if dict(row).get("state"):
            _DROP_STATE.run(db, of=job)
