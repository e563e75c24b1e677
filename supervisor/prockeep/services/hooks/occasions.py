"""What a hook is due for. It is read from the database, so nothing is missed while no supervisor runs."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from sqlalchemy import insert, select

from prockeep.daemon.runtime.database import Store
from prockeep.model import events
from prockeep.model.jobs import State, has_failed
from prockeep.model.output import Form
from prockeep.model.record import SETTLE_S, Hook, Record
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import hook_positions
from prockeep.store.jobs import journal, records
from prockeep.store.jobs.journal import StoredEvent
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.text.patterns import Pattern
from prockeep.text.printable import shortened

_MOST_LINES = 1000
_LONGEST_LINE = 2000
_GATHER_S = 0.2  # the lines of one error come to one run
_SCAN_S = 0.1  # then other calls get the thread

_GET = Statement(
    select(hook_positions.c.position).where(hook_positions.c.job == given("of"), hook_positions.c.hook == given("key"))
)
_SET = Statement(insert(hook_positions).prefix_with("OR REPLACE").values(all_given(hook_positions.c.keys())))


class Occasion(NamedTuple):
    """One reason for a hook to run: an event of its job, or a line that matches."""

    position: int
    time: float
    facts: Mapping[str, object]
    omitted: int = 0  # the matching lines just before it that were not kept


class OccasionSource(Protocol):
    """Gives the occasions of one hook after a position, which is an event's id or a line's number."""

    async def after(self, position: int) -> list[Occasion]: ...


class EventOccasions:
    """The occasions of `on_ready`, `on_failure` and `on_exit`."""

    def __init__(self, store: Store, record: Record, hook: Hook) -> None:
        self._db = store.db
        self._record = record
        self._key = hook.key
        self._empty_up_to = 0

    async def after(self, position: int) -> list[Occasion]:
        if (last := journal.last_event(self._db, self._record.id)) == self._empty_up_to:
            return []
        if self._key == "on_ready" and not self._record.readiness:
            await asyncio.sleep(SETTLE_S)
        stored = journal.events_after(self._db, self._record.id, position)
        found = [each for each in self._occasions(stored) if each.position <= last]
        self._empty_up_to = 0 if found else last
        return found

    def _occasions(self, stored: list[StoredEvent]) -> Iterator[Occasion]:
        pid = None
        for each in stored:
            event = each.event
            pid = event.pid if isinstance(event, events.Started) else pid
            if self._is_occasion(each, stored):
                facts = {name: getattr(event, name, None) for name in ("exit_code", "signal", "error")}
                facts["state"] = getattr(event, "state", "ready" if self._key == "on_ready" else event.kind)
                known = {"attempt": getattr(event, "attempt", None), "pid": pid}
                facts |= {name: value for name, value in known.items() if value}
                yield Occasion(each.id, each.time, facts)

    def _is_occasion(self, stored: StoredEvent, others: list[StoredEvent]) -> bool:
        match stored.event:
            case events.Ready():
                return self._key == "on_ready"
            case events.Started(attempt=attempt) if self._key == "on_ready" and not self._record.readiness:
                early = (each.event for each in others if each.time - stored.time < SETTLE_S)
                return not any(_has_failed(event) and getattr(event, "attempt", 0) == attempt for event in early)
            case events.AttemptEnded() | events.Ended(state=State.FAILED_TO_START):
                return self._key == "on_exit" or (self._key == "on_failure" and _has_failed(stored.event))
        return isinstance(stored.event, events.Unhealthy) and self._key == "on_failure"


def _has_failed(event: events.LifecycleEvent) -> bool:
    return isinstance(event, events.AttemptEnded | events.Ended) and has_failed(event.state, event.exit_code)


class LineOccasions:
    """The lines that match `on_output`. Of a flood, the first and the last are kept, and the rest are counted."""

    def __init__(self, store: Store, job: int, pattern: Pattern) -> None:
        self._store = store
        self._job = job
        self._pattern = pattern
        self._offset: int | None = None
        self._found: list[Occasion] = []

    async def after(self, position: int) -> list[Occasion]:
        self._found = [each for each in self._found if each.position > position]
        is_first = not self._found
        await self._catch_up(position)
        if is_first and self._found:
            await asyncio.sleep(_GATHER_S)
            await self._catch_up(position)
        return self._found

    async def _catch_up(self, position: int) -> None:
        log = Log.as_stored(self._store.db, self._job)
        if self._offset is None:
            self._offset = log.offset_of_line(position + 1)
        while self._offset < log.tip.size:
            self._offset = await self._store.read(lambda db: self._scan(db, self._offset or 0, position))

    def _scan(self, db: Database, offset: int, position: int) -> int:
        """Look at whole lines for a while, and return where to go on."""
        log, stop_at = Log.as_stored(db, self._job), time.monotonic() + _SCAN_S
        for block in blocks(piece for piece in log.pieces(offset) if piece.form is not Form.UNFINISHED):
            first, last = block.pieces[0], block.pieces[-1]
            known = self._found[-1].position if self._found else position
            indexes = [index for index in self._pattern.matching_lines(block.text) if first.line + index > known]
            lines = block.text.split(b"\n") if indexes else []
            omitted = len(indexes[1:-_MOST_LINES])
            del indexes[1:-_MOST_LINES]
            for index in indexes:
                text = shortened(lines[index].decode(errors="replace").replace("\0", ""), _LONGEST_LINE)
                self._found.append(Occasion(first.line + index, last.time, {"line": text}))
            if dropped := self._found[1 : 1 - _MOST_LINES]:
                omitted += sum(1 + each.omitted for each in dropped)
                del self._found[1 : 1 - _MOST_LINES]
                self._found[1] = self._found[1]._replace(omitted=self._found[1].omitted + omitted)
            if time.monotonic() > stop_at:
                return last.end
        return log.tip.size


def load_position(db: Database, job: int, hook: str) -> int:
    return int(_GET.value(db, of=job, key=hook) or 0)


def save_position(db: Database, job: int, hook: str, position: int) -> None:
    if records.exists(db, job):
        _SET.run(db, job=job, hook=hook, position=position)
