"""The event feed, through which one part of the supervisor tells the others what has happened."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from prockeep.config.settings import SettingsFile
from prockeep.daemon.runtime.tasks import Tasks, log_failure

E = TypeVar("E")
Subscriber = Callable[[E], Coroutine[Any, Any, object] | None]


class EventFeed:
    """Passes each event to the subscribers of its class, in memory."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._subscribers: dict[type, list[Subscriber[Any]]] = defaultdict(list)

    def subscribe(self, kind: type[E], subscriber: Subscriber[E]) -> None:
        """Call `subscriber` with each event of this class or a subclass. If it is async, it runs as a task."""
        self._subscribers[kind].append(subscriber)

    def publish(self, event: object) -> list[asyncio.Task[object]]:
        """Tell the subscribers, and return the tasks that they began. Their errors are logged, never raised."""
        begun = []
        for kind in type(event).__mro__:
            for subscriber in self._subscribers.get(kind, ()):
                try:
                    if work := subscriber(event):
                        begun.append(self._tasks.spawn(work))
                except Exception as error:
                    log_failure(f"a subscriber to {kind.__name__}", error)
        return begun

    async def publish_and_wait(self, event: object) -> None:
        """Publish, and wait for the subscribers' tasks. That lets a subscriber slow the publisher down."""
        if begun := self.publish(event):
            await asyncio.wait(begun)


class SettingsChanged:
    """The settings file has been edited."""


class LiveSettings(SettingsFile):
    def __init__(self, path: str, feed: EventFeed) -> None:
        super().__init__(path)
        self._feed = feed

    def refresh(self) -> bool:
        if has_changed := super().refresh():
            self._feed.publish(SettingsChanged())
        return has_changed
