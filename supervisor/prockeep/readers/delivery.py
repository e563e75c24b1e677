"""Delivering notices with an answer. They count as told once the client has confirmed that answer."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from prockeep.config.settings import SettingsFile
from prockeep.daemon.call import Answered, Call
from prockeep.daemon.extensions import SendAnswer
from prockeep.daemon.jobs.events import HistorySwept, ReaderArrived
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import log_failure
from prockeep.model import requests
from prockeep.model.cursors import Place, Showing
from prockeep.model.errors import Notice, ProckeepError
from prockeep.model.events import LifecycleEvent
from prockeep.readers import places
from prockeep.readers.inbox import Inbox
from prockeep.readers.news import News
from prockeep.readers.places import Move, StoredReader
from prockeep.readers.wording import fold
from prockeep.store.db.connections import explain
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records

_KEPT_INBOXES = 200
_KEPT_RECEIPTS = 200
_POSITION_LAG = 100  # events
_STAMP_EVERY_S = 600.0


class DeliveryEnded:
    """A call of a reader is over, so any news that it held back without telling is free again."""


@dataclass(eq=False)
class Delivery:
    """One call of a reader, with the places that its answer moves once it is confirmed."""

    call: Call
    request: requests.Request
    inbox: Inbox
    moves: dict[int, Move] = field(default_factory=dict)


class _Receipt(NamedTuple):
    """What a confirmed delivery has moved, so that it can be taken back."""

    reader: str
    places: dict[int, Place]
    positions: dict[int, int]


class Deliveries:
    """Keeps the readers' inboxes, and sees to it that no two calls tell the same news."""

    def __init__(self, jobs: JobTable, store: Store, settings: SettingsFile, feed: EventFeed) -> None:
        self._jobs = jobs
        self._store = store
        self._settings = settings
        self._feed = feed
        self._inboxes: dict[str, Inbox] = {}  # the least lately used first
        self._under_way: dict[str, list[Delivery]] = defaultdict(list)
        self._receipts: dict[str, _Receipt] = {}
        feed.subscribe(LifecycleEvent, self._on_event)
        feed.subscribe(HistorySwept, self._expire)

    def place(self, reader: str, job: int) -> Place:
        return places.place(self._store.db, reader, job)

    async def deliver(
        self, call: Call, request: requests.Request, respond: Callable[[], Awaitable[Answered]], send: SendAnswer
    ) -> None:
        """Answer a reader, with its notices. Its places move only once the client has confirmed the answer."""
        with self._under_way_as(call, request) as delivery:
            await self.check_in(call)
            outcome, shown = await respond()
            try:
                await self.catch_up(delivery.inbox)
                if notices := await self._notices_for(delivery, shown):
                    is_error = isinstance(outcome, ProckeepError)
                    outcome = outcome.changed(notices=notices) if is_error else replace(outcome, notices=notices)
            except Exception as error:  # the answer matters more, and the notices stay pending
                log_failure("finding notices", explain(error, self._store.path) or error)
                delivery.moves.clear()
            if await send(outcome, confirm=bool(delivery.moves)):
                await self._confirm(delivery)

    @contextmanager
    def _under_way_as(self, call: Call, request: requests.Request) -> Iterator[Delivery]:
        """Note a reader's call, until its answer is confirmed or lost."""
        delivery = Delivery(call, request, self.inbox(name := call.reader))
        self._under_way[name].append(delivery)
        try:
            yield delivery
        finally:
            self._under_way[name].remove(delivery)
            if self._under_way[name]:
                self._feed.publish(DeliveryEnded())
            else:
                del self._under_way[name]

    async def _notices_for(self, delivery: Delivery, shown: Sequence[Showing]) -> list[Notice]:
        """Choose the notices to go with an answer, which need not tell what that shows by itself."""
        if isinstance(delivery.request, requests.AskNotices) and delivery.request.as_hint:
            return []
        inbox = delivery.inbox
        async with inbox.turn:
            delivery.moves = moves = places.moves_of(self._store.db, inbox.reader, shown)
            if not (pending := await self.pending(inbox, delivery)):
                return []
            notices, told = fold(pending, self._jobs.active_in(None), delivery.call.caller.workspace)
            for news in told:
                move = moves.get(news.record.id, Move())
                moves[news.record.id] = move._replace(told=news.last_event, trouble=news.trouble)
        return notices

    async def catch_up(self, inbox: Inbox) -> None:
        """Find what a reader's background jobs have printed by now, since that may be news."""
        reader, active = inbox.reader, self._jobs.active_in(None)
        near = (
            each for each in active if each.spec.workspace in reader.workspaces or reader.name in each.origin.readers
        )
        await self._jobs.catch_up(each.id for each in near if not each.origin.foreground)

    async def pending(self, inbox: Inbox, own: Delivery | None = None) -> list[News]:
        """List a reader's news, less what its calls under way are about to tell. The caller holds the inbox's turn."""
        under_way = self._under_way.get(inbox.reader.name, [])
        being_told = {job for each in under_way for job, move in each.moves.items() if move.told is not None}
        if not (pending := await inbox.pending(skipped=being_told)):
            return []
        awaited = {job for each in under_way if each is not own for job in self._awaited_by(each)}
        return [news for news in pending if news.record.live or news.record.id not in awaited]

    async def _confirm(self, delivery: Delivery) -> None:
        """Store the places that an answer has moved, now that the client has read it."""
        inbox, name = delivery.inbox, delivery.inbox.reader.name

        def save(db: Database) -> dict[int, Place]:
            before = {job: places.place(db, name, job) for job in delivery.moves}
            for job, move in delivery.moves.items():
                places.save_place(db, name, job, move.applied_to(before[job]))
            if is_far_ahead:
                places.save(db, inbox.reader)
            return before

        # The stored position only spares a later supervisor a long look, so it may lag.
        if is_far_ahead := (ahead := inbox.to_store()).position > inbox.reader.position + _POSITION_LAG:
            inbox.reader = ahead
        positions = {job: inbox.position_of(job) for job in delivery.moves}
        with suppress(ProckeepError):  # on a full disk, the reader is told again
            before = await self._store.writer.commit_small(save)
            self._receipts[delivery.call.id] = _Receipt(name, before, positions)
            if len(self._receipts) > _KEPT_RECEIPTS:
                del self._receipts[next(iter(self._receipts))]

    async def retract(self, call: Call, request: requests.Retract) -> None:
        """Put a reader back where it was before an answer that it has not seen."""
        if not (receipt := self._receipts.pop(request.call, None)):
            return
        inbox = self.inbox(receipt.reader)

        def move_back(db: Database) -> None:
            for job, place in receipt.places.items():
                places.save_place(db, receipt.reader, job, place)
            places.save(db, inbox.to_store())

        async with inbox.turn:
            for job, position in receipt.positions.items():
                inbox.look_again(job, position)
            await self._store.writer.commit(move_back)
        self._feed.publish(DeliveryEnded())

    def inbox(self, name: str) -> Inbox:
        db = self._store.db
        if not (inbox := self._inboxes.pop(name, None)):
            self._drop_inboxes(_KEPT_INBOXES)
            inbox = Inbox(self._store, places.find(db, name) or StoredReader(name, journal.last_event(db), {}, 0))
        self._inboxes[name] = inbox
        return inbox

    async def check_in(self, call: Call) -> None:
        """Store a reader that is new to a workspace, so that it hears of what happens there from now on."""
        inbox, workspace = self.inbox(call.reader), call.caller.workspace
        reader, now = inbox.reader, time.time()
        is_new_here = workspace is not None and workspace not in reader.workspaces
        if is_new_here or now - reader.seen_at > min(_STAMP_EVERY_S, self._settings.current.retention.max_age / 10):
            if workspace and is_new_here:
                self._feed.publish(ReaderArrived(workspace))
            joined = {workspace: journal.last_event(self._store.db)} if workspace else {}
            inbox.reader = reader._replace(workspaces=joined | reader.workspaces, seen_at=now)
            with suppress(ProckeepError):  # a full disk must not keep a reader from stopping a job
                await self._store.writer.commit(partial(places.save, reader=inbox.to_store()))

    def _awaited_by(self, delivery: Delivery) -> list[int]:
        """List the jobs whose end a call would report by itself."""
        call, request = delivery.call, delivery.request
        references = request.jobs if isinstance(request, requests.WaitForMany) else []
        if isinstance(request, requests.Launch):
            if job := records.made_by(self._store.db, call.id):
                return [job]
            references = [request.name] if request.name else []
        elif isinstance(request, requests.Wait | requests.Send | requests.Restart):
            references = [request.job]
        with suppress(ProckeepError):
            return [self._jobs.resolve(call.choices.recall(job), call.caller.workspace) for job in references]
        return []

    def _on_event(self, event: LifecycleEvent) -> None:
        for inbox in self._inboxes.values():
            inbox.has_new_events = True

    async def _expire(self, swept: HistorySwept) -> None:
        if await self._store.writer.commit(partial(places.expire, before=swept.before)):
            self._drop_inboxes(kept=0)

    def _drop_inboxes(self, kept: int) -> None:
        unused = [name for name in self._inboxes if name not in self._under_way]
        for name in unused[: max(0, len(self._inboxes) - kept)]:
            del self._inboxes[name]
