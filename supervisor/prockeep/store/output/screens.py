"""A job's terminal, rebuilt from its last snapshot and the output since."""

from sqlalchemy import insert, select

from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import Job, job_number
from prockeep.model.record import Record
from prockeep.model.results.pages import Screen
from prockeep.store.db.compression import compress, decompress
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import screens
from prockeep.store.output.log import Log
from prockeep.terminal.emulator import Emulator, Snapshot, View
from prockeep.terminal.factory import new_emulator

_RECENT_BYTES = 1 << 20
_SAVE = Statement(insert(screens).prefix_with("OR REPLACE").values(all_given(screens.c.keys())))
_LOAD = Statement(select(screens).where(screens.c.job == given("of")))
_SIZE = Statement(select(screens.c.height, screens.c.width).where(screens.c.job == given("of")))


def save_snapshot(db: Database, job: int, offset: int, snapshot: Snapshot) -> None:
    rows, cols, drawing, state = snapshot
    _SAVE.run(db, job=job, at_offset=offset, height=rows, width=cols, drawing=drawing, state=state and compress(state))


def rebuild(db: Database, record: Record) -> tuple[Emulator, int]:
    """Return the job's emulator, and the offset up to which it has seen the output. A terminal has only one stream."""
    if not record.spec.pty:
        raise no_terminal(record)
    log, row = Log.of(db, record.id), _LOAD.row(db, of=record.id)
    _, start, rows, cols, drawing, state = row or (record.id, 0, record.spec.rows, record.spec.cols, b"", None)
    emulator = new_emulator(rows, cols)
    emulator.restore(Snapshot(rows, cols, drawing, state and decompress(state)))
    for piece in log.pieces(start):
        emulator.feed(piece.data[max(0, start - piece.offset) :])
    return emulator, log.tip.size + len(log.tip.stdout)


def size_of(db: Database, record: Record) -> tuple[int, int]:
    """Return the rows and columns of a job's terminal. Each resize is stored with a snapshot."""
    rows, cols = _SIZE.row(db, of=record.id) or (record.spec.rows, record.spec.cols)
    return rows, cols


def no_terminal(record: Record) -> ProckeepError:
    return bad_argument(f"{record.label} has no terminal", "read its log instead, or start it with `pty`")


def shown(db: Database, job: Job, view: View) -> Screen:
    log = Log.of(db, job_number(job.id) or 0)
    cursor = (view.cursor_row + 1, view.cursor_col + 1)
    dropped = log.dropped(max(0, log.tip.size - _RECENT_BYTES))
    return Screen(job, view.rows, view.cols, *cursor, view.alternate, view.text, dropped)
