"""Following the errors of background jobs. Output is read a little after it is stored, and at once for a reply."""

import asyncio
import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from prockeep.config.secrets import finder_of
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import AttemptAttached, JobFinished, OutputStored, ReaderArrived
from prockeep.daemon.jobs.table import CATCH_UP_S, JobTable
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.findings.live import reading
from prockeep.findings.live.reading import ErrorReading, Progress
from prockeep.model.errors import ProckeepError
from prockeep.model.events import ErrorsPrinted
from prockeep.model.output import Stream
from prockeep.model.record import Record
from prockeep.model.wire import from_json, to_json
from prockeep.store.db.compression import decompress
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.log import Log
from prockeep.terminal.prompts import ends_in_symbol, is_plain_prompt
from prockeep.text.clean import clean

_LEAST_REST_S = 0.2
_REST_PER_WORK = 9  # so a job that floods gets a tenth of a core
_SETTLE_S = 0.15  # of quiet, after which an error counts as printed in full
_SETTLE_ROUNDS = 2
_MOST_ASKED = 20  # among more jobs, a reply goes by what their keepers have announced
_FLOOD_PER_S, _FLOOD_ERRORS, _FLOOD_S = 100, 5, 1.0  # a flood has so many errors, in each reading, for so long
_FLOOD_BYTES, _FLOOD_GAP_S = 8 << 10, 0.05  # it goes on if so much has come since, and so lately
_INLINE_BYTES = 512 << 10
_LONGEST_PROMPT_BYTES = 2000
_ERROR_BYTES = 1000  # in the database


@dataclass(eq=False)
class _Watched:
    """One attempt of a background job."""

    run: AttemptId
    attempt: LiveAttempt
    progress: Progress
    read_size: int = 0
    peeked_to: int = 0  # in its spool
    is_at_rest: bool = False
    read_at: float = field(default_factory=time.monotonic)
    rest_s: float = _LEAST_REST_S
    settled_in_vain_at: float = 0.0
    flood_began_at: float = math.inf
    announced: set[int] = field(default_factory=set)  # the errors that every reader here has an event for
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    follower: asyncio.Task[None] | None = None

    @property
    def is_flood(self) -> bool:
        """Whether errors have poured in for a while, up to the last reading."""
        return self.read_at - self.flood_began_at >= _FLOOD_S

    @property
    def is_behind(self) -> bool:
        return self.attempt.output.stored_size > self.read_size


class ErrorWatch:
    """Keeps each job's open errors as a fact, and commits an event with it when there are some to tell."""

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed, tasks: Tasks) -> None:
        self._jobs = jobs
        self._store = store
        self._feed = feed
        self._tasks = tasks
        self._watched: dict[int, _Watched] = {}
        feed.subscribe(AttemptAttached, self._begin)
        feed.subscribe(OutputStored, self._on_output)
        feed.subscribe(ReaderArrived, self._on_reader)
        feed.subscribe(JobFinished, self._end)

    async def catch_up(self, jobs: Collection[int]) -> None:
        """Read what some jobs have printed by now. One that floods or is frozen does not hold the caller up."""
        watched = [self._watched[job] for job in jobs if job in self._watched]
        if len(watched) > _MOST_ASKED:
            watched = [each for each in watched if each.attempt.output.backlog or each.is_behind]
        if watched:
            await asyncio.wait([self._tasks.spawn(self._catch_up(each)) for each in watched], timeout=CATCH_UP_S)

    async def _catch_up(self, watched: _Watched) -> None:
        attempt = watched.attempt
        with suppress(ProckeepError, KeeperGone):
            await Deadline(0).or_none(attempt.keeper.ask("sync"), overtime=0)
        if watched.is_at_rest and not watched.is_behind and attempt.output.is_resting:
            texts, position = attempt.output.peek(watched.peeked_to)
            if not any(reading.has_signs(each) or not each.endswith(b"\n") for each in texts):  # which may be a prompt
                watched.peeked_to = position
                return  # storing it would cost ten times as much
        is_printing = attempt.keeper.report.get("quiet_s", 0) < _FLOOD_GAP_S
        is_much = attempt.output.backlog > _FLOOD_BYTES or time.monotonic() < watched.read_at + CATCH_UP_S
        if not (watched.is_flood and is_printing and is_much):
            await attempt.output.catch_up(sync=False)
            await self._read(watched)

    def _begin(self, event: AttemptAttached) -> None:
        record, attempt = self._jobs.record(event.job), self._jobs.attempt(event.job)
        self._watched.pop(record.id, None)
        if not attempt or record.origin.foreground or not record.spec.notice_errors:
            return
        run, db = AttemptId(record.id, record.attempt), self._store.db
        if stored := facts.load(db, run, "errors"):
            progress = from_json(Progress, stored)
        else:
            progress = Progress(max((each.first_line for each in journal.last_attempts(db, record.id, 1)), default=1))
        self._watched[record.id] = _Watched(run, attempt, progress)
        self._follow_soon(record.id)

    def _end(self, event: JobFinished) -> None:
        self._watched.pop(event.job, None)

    def _on_reader(self, event: ReaderArrived) -> None:
        """Have a known error announced again when it next comes, since a reader hears of nothing before its arrival."""
        for record in self._jobs.active_in(event.workspace):
            if watched := self._watched.get(record.id):
                watched.announced.clear()

    def _on_output(self, event: OutputStored) -> None:
        """Pass over output that holds no sign of an error or a reload, as nearly all does."""
        if not (watched := self._watched.get(event.job)):
            return
        is_next = watched.read_size + event.size == watched.attempt.output.stored_size and not watched.turn.locked()
        if watched.is_at_rest and is_next and event.size <= _INLINE_BYTES:
            log, now = Log.as_stored(self._store.db, event.job), watched.progress.now
            if not (
                _ends_in_prompt(watched.attempt, log)
                or any(reading.has_signs(decompress(each.body)) for each in event.chunks)
            ):
                watched.progress = replace(watched.progress, line=log.tip.lines + 1, before=now)
                watched.read_size += event.size
        self._follow_soon(event.job)

    def _follow_soon(self, job: int) -> None:
        if (watched := self._watched.get(job)) and watched.is_behind and not watched.follower:
            watched.follower = self._tasks.spawn(self._follow(watched))

    async def _follow(self, watched: _Watched) -> None:
        try:
            while watched.is_behind and self._record_of(watched):
                await asyncio.sleep(watched.rest_s)
                await self._read(watched)
        finally:
            watched.follower = None

    def _record_of(self, watched: _Watched) -> Record | None:
        """Give the job's record, while it is still up with this attempt."""
        runner = self._jobs.runners.get(watched.run.job)
        return runner.record if runner and runner.attempt is watched.attempt and runner.record.is_up else None

    async def _read(self, watched: _Watched) -> None:
        """Read the stored output. An error in its last lines first gets a moment to be printed in full."""
        output = watched.attempt.output
        async with watched.turn:
            if not (watched.is_behind and (record := self._record_of(watched))):
                return
            with suppress(ProckeepError):  # on a full disk, the same lines are read again later
                size, found = output.stored_size, await self._reading(watched, record, watched.progress)
                may_settle = (
                    watched.flood_began_at == math.inf and time.monotonic() > watched.settled_in_vain_at + CATCH_UP_S
                )
                for _ in range(_SETTLE_ROUNDS if may_settle else 0):
                    if not found.may_go_on or (left := output.printed_at + _SETTLE_S - time.monotonic()) <= 0:
                        break
                    await asyncio.sleep(left)
                    await Deadline(0).or_none(output.catch_up())
                    size, found = output.stored_size, await self._reading(watched, record, found.progress)
                    if not _first_lines(found.progress) - _first_lines(watched.progress):
                        watched.settled_in_vain_at = time.monotonic()
                if self._record_of(watched):
                    await self._save(watched, found.progress)
                watched.read_size, watched.is_at_rest = size, found.is_at_rest

    async def _reading(self, watched: _Watched, record: Record, progress: Progress) -> ErrorReading:
        if _ends_in_prompt(watched.attempt, log := Log.as_stored(self._store.db, record.id)):
            return ErrorReading(Progress(log.tip.lines + 1), found=0, may_go_on=False)
        inherited = self._jobs.inherited_of(record.id)

        def read(db: Database) -> tuple[ErrorReading, float]:
            log, began = Log.as_stored(db, record.id), time.thread_time()
            if record.spec.needs_screening:  # before the cut, which could leave half a secret
                log = log.redacted(finder_of(record.spec, inherited.environment if inherited else {}))
            return reading.read(log, progress, record.spec), time.thread_time() - began

        found, cpu_s = await self._store.read(read)
        seconds, watched.read_at = time.monotonic() - watched.read_at, time.monotonic()
        is_dense = found.found >= max(_FLOOD_ERRORS, _FLOOD_PER_S * seconds)
        watched.flood_began_at = min(watched.flood_began_at, watched.read_at) if is_dense else math.inf
        watched.rest_s = max(_LEAST_REST_S, _REST_PER_WORK * cpu_s)
        return found

    async def _save(self, watched: _Watched, progress: Progress) -> None:
        if progress.now != watched.progress.now:
            latest = {each.line: each.latest_line for each in watched.progress.now.errors}
            due = [each for each in progress.now.errors if each.latest_line != latest.get(each.line)]
            lines = [each.line for each in due if each.line not in latest]
            again = [each.line for each in due if each.line in latest and each.line not in watched.announced]
            event = ErrorsPrinted(*watched.run, lines or None, again or None) if lines or again else None
            size = _ERROR_BYTES * len(progress.now.errors)
            await self._store.writer.commit_small(
                partial(_store, run=watched.run, progress=progress, event=event), size
            )
            watched.announced = {*watched.announced, *lines, *again} & _first_lines(progress)
            if event:
                self._feed.publish(event)
        watched.progress = progress


def _store(db: Database, run: AttemptId, progress: Progress, event: ErrorsPrinted | None) -> None:
    facts.save(db, run, "errors", to_json(progress))
    if event and records.exists(db, run.job):
        journal.add_event(db, event)


def _first_lines(progress: Progress) -> set[int]:
    return {each.line for each in progress.now.errors}


def _ends_in_prompt(attempt: LiveAttempt, log: Log) -> bool:
    """Tell whether a job asks for input. Its errors were then answers to whoever typed, as in a REPL."""
    is_interactive = attempt.output.terminal or attempt.has_prompted
    # On a pipe, the buffer of stdout may end anywhere in a line.
    pieces = (each for each in log.tip.unfinished() if is_interactive or each.stream is Stream.STDERR)
    lines = (clean(each.data[-_LONGEST_PROMPT_BYTES:], each.width, unfinished=True) for each in pieces)
    return any(is_plain_prompt(line) or ends_in_symbol(line) for line in lines)
