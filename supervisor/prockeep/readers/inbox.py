"""One reader's pending news. The events in the database are the truth; this only knows where to look."""

import asyncio
from functools import partial
from typing import NamedTuple

from prockeep.daemon.runtime.database import Store
from prockeep.readers import places
from prockeep.readers.news import News, news_of, place_in
from prockeep.readers.places import StoredReader
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records

_INLINE_EVENTS = 200  # more are read off the event loop
_INLINE_JOBS = 20


class _Look(NamedTuple):
    last_event: int
    watched: dict[int, int]
    news: list[News]


class Inbox:
    """Remembers how far a reader's events have been scanned, and which jobs may still have news."""

    def __init__(self, store: Store, reader: StoredReader) -> None:
        self.reader = reader
        self.has_new_events = True
        self.turn = asyncio.Lock()  # for a look, together with what is done about it
        self._store = store
        self._scanned = reader.position
        # The jobs that may have news, each with the position from which a new supervisor would find it again.
        self._watched = dict.fromkeys(places.in_trouble(store.db, reader.name), reader.position)

    @property
    def is_watching(self) -> bool:
        """Whether news may come with no event, as when a job has run for long enough to count as recovered."""
        return bool(self._watched)

    def to_store(self) -> StoredReader:
        return self.reader._replace(position=min([self._scanned, *self._watched.values()]))

    def position_of(self, job: int) -> int:
        return self._watched.get(job, self._scanned)

    def look_again(self, job: int, position: int) -> None:
        self._watched[job] = min(position, self.position_of(job))

    async def pending(self, skipped: set[int]) -> list[News]:
        """Find the news of all jobs but some. The caller holds `turn`."""
        if not (self.has_new_events or self._watched):
            return []
        db, look = self._store.db, partial(self._look, skipped=skipped)
        is_quick = len(self._watched) <= _INLINE_JOBS and journal.last_event(db) - self._scanned <= _INLINE_EVENTS
        self.has_new_events = False
        try:
            self._scanned, self._watched, news = look(db) if is_quick else await self._store.read(look)
        except BaseException:
            self.has_new_events = True
            raise
        return news

    def _look(self, db: Database, skipped: set[int]) -> _Look:
        reader = self.reader
        with transaction(db):
            found = places.jobs_with_events(db, reader.name, list(reader.workspaces), self._scanned)
            look = _Look(max(self._scanned, journal.last_event(db)), {}, [])
            for job, position in sorted(({job: first - 1 for job, first in found.items()} | self._watched).items()):
                if job in skipped:
                    look.watched[job] = position
                    continue
                place = places.place(db, reader.name, job)
                is_all_told = not place.trouble and place.told >= journal.last_event(db, job)
                if not is_all_told and (record := records.find(db, job)):
                    place = place_in(db, reader.name, record, place)
                    if news := news_of(db, reader, record, place):
                        look.news.append(news)
                        look.watched[job] = position
                    elif record.live and place.trouble:
                        look.watched[job] = look.last_event if place.told else position
        return look
