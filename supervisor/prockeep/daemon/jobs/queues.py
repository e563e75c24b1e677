"""Named queues, whose jobs take turns in the order in which they came."""

from collections.abc import Callable

from prockeep.config.settings import SettingsFile


class Queues:
    """Counts the slots of each queue, and calls `on_turn` for a job that may take one."""

    def __init__(self, settings: SettingsFile, on_turn: Callable[[int], None]) -> None:
        self._settings = settings
        self._on_turn = on_turn
        self._running: dict[str, set[int]] = {}
        self._waiting: dict[str, list[int]] = {}

    def try_enter(self, queue: str, job: int) -> bool:
        """Take a slot, or else a place in line."""
        if job in self._running.get(queue, ()):
            return True
        line = self._waiting.setdefault(queue, [])
        if job not in line:
            line.append(job)
        if job not in self._next_up(queue):
            return False
        line.remove(job)
        self.occupy(queue, job)
        return True

    def occupy(self, queue: str, job: int) -> None:
        """Take a slot whether or not one is free, for a job that is running already."""
        self._running.setdefault(queue, set()).add(job)

    def leave(self, queue: str, job: int) -> None:
        self._running.get(queue, set()).discard(job)
        if job in self._waiting.get(queue, ()):
            self._waiting[queue].remove(job)
        if not (self._running.get(queue) or self._waiting.get(queue)):
            self._running.pop(queue, None)
            self._waiting.pop(queue, None)
        self.call_next()

    def call_next(self) -> None:
        for queue in self._waiting:
            for job in self._next_up(queue):
                self._on_turn(job)

    def _next_up(self, queue: str) -> list[int]:
        free = self._settings.current.queues.get(queue, 1) - len(self._running.get(queue, ()))
        return self._waiting[queue][: max(free, 0)]
