"""Plugging readers into the supervisor; and `notices`, which waits until a reader has something to be told."""

import math
import time
from weakref import WeakKeyDictionary

from prockeep.daemon.call import Call
from prockeep.daemon.core import Core
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.deadline import Bell, Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.model import requests
from prockeep.model.errors import NoticeKind
from prockeep.model.events import LifecycleEvent
from prockeep.model.results.listings import Notices
from prockeep.readers.delivery import Deliveries, DeliveryEnded
from prockeep.readers.inbox import Inbox
from prockeep.readers.news import News
from prockeep.readers.wording import fold

_LOOK_EVERY_S = 1.0  # while a job in trouble may recover
_CATCH_UP_EVERY_S = 3.0  # output that nobody follows may rest for longer; a hook, which waits all day, lets it


def install(core: Core) -> None:
    core.extensions.readers = deliveries = Deliveries(core.jobs, core.store, core.settings, core.feed)
    core.operations[requests.AskNotices] = NoticesOperation(deliveries, core.jobs, core.feed)
    core.operations[requests.Retract] = deliveries.retract


class NoticesOperation:
    """Waits for news. The notices are added to its answer as to any other, and only hints are in the answer itself."""

    def __init__(self, deliveries: Deliveries, jobs: JobTable, feed: EventFeed) -> None:
        self._deliveries = deliveries
        self._jobs = jobs
        self._bells: set[Bell] = set()
        self._hinted: WeakKeyDictionary[Inbox, set[tuple[int, NoticeKind, int]]] = WeakKeyDictionary()
        self._hint_waiters: WeakKeyDictionary[Inbox, Bell] = WeakKeyDictionary()
        feed.subscribe(LifecycleEvent, self._ring)
        feed.subscribe(DeliveryEnded, self._ring)

    async def __call__(self, call: Call, request: requests.AskNotices) -> Notices:
        inbox, bell = self._deliveries.inbox(call.reader), Bell()
        deadline = call.deadline if request.wait or request.max_wait else Deadline(0)
        self._bells.add(bell)
        catch_up_at = 0.0
        if request.as_hint:  # a hook runs after every turn, and only its newest run goes on waiting
            self._hint_waiters[inbox] = bell
            self._ring(None)
        try:
            while not request.as_hint or self._hint_waiters[inbox] is bell:
                can_come = not request.as_hint or self._has_jobs(inbox)
                if time.monotonic() >= catch_up_at:
                    await self._deliveries.catch_up(inbox)
                    catch_up_at = math.inf if request.as_hint else time.monotonic() + _CATCH_UP_EVERY_S
                async with inbox.turn:
                    pending = await self._deliveries.pending(inbox)
                if request.as_hint and (hints := self._hints(inbox, pending, call.workspace)).notices:
                    return hints
                if (pending and not request.as_hint) or deadline.has_passed or not can_come:
                    break
                pause = _LOOK_EVERY_S if inbox.is_watching else catch_up_at - time.monotonic()
                await bell.wait(min(deadline.left, pause))
        finally:
            self._bells.remove(bell)
        return Notices()

    def _hints(self, inbox: Inbox, pending: list[News], workspace: str) -> Notices:
        """Give each piece of news as a hint once, or an agent that makes no call would be woken for ever."""
        hinted = self._hinted.get(inbox, set())
        fresh = [news for news in pending if _key(news) not in hinted]
        notices, told = fold(fresh, self._jobs.active_in(None), workspace, quotes=False)
        self._hinted[inbox] = (hinted & set(map(_key, pending))) | set(map(_key, told))
        return Notices(notices=notices)

    def _has_jobs(self, inbox: Inbox) -> bool:
        return any(each.live and each.spec.workspace in inbox.reader.workspaces for each in self._jobs.active_in(None))

    def _ring(self, _: object) -> None:
        for bell in self._bells:
            bell.ring()


def _key(news: News) -> tuple[int, NoticeKind, int]:
    if news.kind is NoticeKind.ERROR and news.errors:
        return news.record.id, news.kind, news.errors.first_event
    is_ongoing = news.kind is NoticeKind.CRASH_LOOP or not news.causes
    return news.record.id, news.kind, 0 if is_ongoing else news.causes[-1].id
