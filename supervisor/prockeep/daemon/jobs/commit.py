"""Changing one job's record: save, then announce."""

import asyncio
from collections.abc import Callable
from functools import partial

from prockeep.daemon.jobs.events import RecordChanged
from prockeep.daemon.jobs.transitions import Change
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.db.writer import Writer
from prockeep.store.jobs import journal, records

Decide = Callable[[Record], Change | None]


class Committer:
    """Holds a job's latest record, and applies one change at a time to it."""

    def __init__(self, record: Record, writer: Writer, feed: EventFeed) -> None:
        self.record = record
        self._writer = writer
        self._feed = feed
        self._one_at_a_time = asyncio.Lock()

    async def change(self, decide: Decide, even_unsaved: bool = False) -> Change | None:
        """Apply the change that `decide` makes to the latest record, and return it."""
        async with self._one_at_a_time:
            change = decide(self.record)
            if change is None:
                return None
            try:
                await self._writer.commit_small(partial(_save, change=change))
            except ProckeepError:
                if not even_unsaved:
                    raise
            self.record = change.record
        for event in (RecordChanged(self.record.id), *change.events):
            self._feed.publish(event)
        return change


def _save(db: Database, change: Change) -> None:
    records.save(db, change.record)
    if change.also:
        change.also(db)
    if not change.record.active:
        records.note_last_output(db, change.record.id)
    for event in change.events:
        journal.add_event(db, event, change.at)
