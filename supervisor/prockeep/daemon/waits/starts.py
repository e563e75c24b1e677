"""Where in a job's output a wait begins."""

import time
from typing import NamedTuple

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.record import Record
from prockeep.model.requests import NOW
from prockeep.model.states import State
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, readers
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter


class WaitStart(NamedTuple):
    shown: Cursor  # the reply's output begins here
    fresh: Cursor  # a pattern has to match after here

    @classmethod
    def at(cls, cursor: Cursor) -> "WaitStart":
        return cls(cursor, cursor)


async def start_of_wait(jobs: JobTable, db: Database, call: Call, request: requests.Waiting, job: int) -> WaitStart:
    """Begin at the request's cursor, else at the reader's place, else with the job's current attempt."""
    if request.cursor:
        return WaitStart.at(await given_cursor(jobs, db, call, request.cursor, job))
    attempt = _start_of_attempt(db, jobs.record(job))
    if not call.caller.reader or isinstance(request, requests.WithJson):  # a `run` gives all that it has printed
        return WaitStart.at(attempt)
    place = readers.place(db, call.reader, job)
    fresh = max(place.shown or attempt, place.seen or attempt, attempt, key=lambda cursor: cursor.offset)
    return WaitStart(place.shown or attempt, fresh)


async def start_of_reuse(jobs: JobTable, db: Database, call: Call, request: requests.Waiting, job: int) -> WaitStart:
    """Find where the wait begins for a job that is reused.

    A second `start` asks whether the job has come up, so a line that the reader has seen can still match.
    """
    start = await start_of_wait(jobs, db, call, request, job)
    return start if request.cursor else start._replace(fresh=_start_of_attempt(db, jobs.record(job)))


def _start_of_attempt(db: Database, record: Record) -> Cursor:
    return Cursor(record.id, journal.start_of_attempt(db, record.id, record.attempt + (record.state is State.QUEUED)))


async def given_cursor(jobs: JobTable, db: Database, call: Call, text: str, job: int) -> Cursor:
    """Resolve a request's cursor, which may be the word for now."""
    if text == NOW and (attempt := jobs.attempt(job)):
        await call.deadline.or_none(attempt.output.catch_up())
    log = Log.of(db, job)
    if text == NOW and call.elapsed:  # the call began with an earlier supervisor
        for piece in log.pieces(0, log.tip.size, Filter(since=time.time() - call.elapsed)):
            return Cursor(job, piece.offset)
    return log.parse_cursor(text)
