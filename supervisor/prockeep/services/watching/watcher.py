"""Turning the changes of a service's files into one report for each burst. It blocks, so it has a thread.

The system's events only say when to look. What has changed is told by comparing scans, so an editor's passing files
count for nothing, and an event that is lost or comes twice does no harm.
"""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import NamedTuple

from prockeep.config.watched_files import FileScan, Stamp, WatchedFiles
from prockeep.model.record import WatchRule
from prockeep.services.watching.events import FolderEvents, Subscription

_SHORTEST_REST_S = 0.1
_FALLBACK_POLL_S = 1.0
_POLL_SHARE = 50  # polling rests at least this many times as long as a scan computes
_MANY_FILES = 20  # more than this is a checkout or a build, which may pause
_BULK_QUIET_S = 1.0
_LONGEST_REWRITING_S = 3.0  # a file that is written without end must not put the restart off for good
_LONGEST_BURST_S = 60.0
_UNKNOWN = Stamp(0, 0, 0, 0.0)


class FileChange(NamedTuple):
    path: str
    time: float
    is_new: bool


@dataclass
class _Burst:
    """Changes that follow each other closely, and so bring one restart."""

    quiet_s: float
    paths: set[str] = field(default_factory=set)
    scanned: set[str] = field(default_factory=set)
    began: float = field(default_factory=time.time)
    last_at: float = field(default_factory=time.time)
    grown_at: float = field(default_factory=time.time)

    def note(self, paths: set[str]) -> None:
        self.last_at = time.time()
        self.grown_at = self.last_at if paths - self.paths else self.grown_at
        self.paths |= paths

    def is_over(self, is_quiet: bool) -> bool:
        now = time.time()
        has_rested = is_quiet and abs(now - self.last_at) >= self.quiet_s
        return has_rested or now - self.grown_at >= self.quiet_s + _LONGEST_REWRITING_S or self.is_overdue

    @property
    def is_overdue(self) -> bool:
        return time.time() - self.began >= self.quiet_s + _LONGEST_BURST_S


class FileWatcher:
    """Watches one service's files, by the system's events or by polling."""

    def __init__(
        self,
        files: WatchedFiles,
        rule: WatchRule,
        events: FolderEvents,
        on_change: Callable[[list[FileChange]], object],
        on_watching: Callable[[str | None], object],  # with a warning, or None
    ) -> None:
        self._files = files
        self._rule = rule
        self._folder_events = events
        self._on_change = on_change
        self._on_watching = on_watching
        self._poll_s = rule.poll
        self._stopped = threading.Event()
        self._inbox = SimpleQueue[set[str] | Exception | None]()
        self._scan = FileScan({}, frozenset())
        self._reported: Mapping[str, Stamp] = {}
        self._burst: _Burst | None = None

    def run(self, since: float) -> None:
        """Watch until `stop`. What has changed after `since`, and before now, is reported too."""
        self._scan = self._files.scan()
        self._reported = {
            path: _UNKNOWN if each.changed_at > since else each for path, each in self._scan.files.items()
        }
        while not self._stopped.is_set():
            with closing(self._polls() if self._poll_s else self._events()) as steps:
                self._follow(steps)

    def stop(self) -> None:
        self._stopped.set()
        self._inbox.put(set())

    def _follow(self, steps: Iterable[set[str]]) -> None:
        """Follow the steps until other folders have to be watched."""
        folders, is_outdated = self._scan.folders, False
        for paths in steps:
            if paths:
                self._begin_burst().note(paths)
                is_outdated |= not folders.isdisjoint(paths)  # a folder that is made anew has no watch
            if self._burst and self._burst.is_over(is_quiet=not paths):
                self._look(self._burst)
                if not self._poll_s and (is_outdated or self._scan.folders != folders):
                    return

    def _begin_burst(self) -> _Burst:
        self._burst = self._burst or _Burst(self._rule.debounce)
        return self._burst

    def _look(self, burst: _Burst) -> None:
        """Scan at the end of a burst, and report what has changed, unless a checkout or a build seems to go on."""
        before, self._scan = self._scan, self._files.scan()
        changed = _differences(self._reported, self._scan.files)
        is_bulk = len(changed) > _MANY_FILES
        if (is_bulk or self._scan.folders - before.folders) and changed - burst.scanned and not burst.is_overdue:
            burst.scanned = changed
            if is_bulk:
                burst.quiet_s = max(burst.quiet_s, _BULK_QUIET_S)
            burst.last_at = burst.grown_at = time.time()
            return
        if changed:
            self._on_change([self._change(path, burst) for path in sorted(changed)])
        self._reported, self._burst = self._scan.files, None

    def _change(self, path: str, burst: _Burst) -> FileChange:
        """Describe a change. A file's own time counts only within the burst, as a server's clock may be wrong."""
        stamp = self._scan.files.get(path)
        earliest = burst.began - 2 * (self._poll_s or _FALLBACK_POLL_S)
        at = min(max(stamp.changed_at, earliest), time.time()) if stamp else burst.last_at
        return FileChange(path, at, path not in self._reported)

    def _events(self) -> Generator[set[str], None, None]:
        def on_step(paths: set[str]) -> None:
            if paths or self._burst:  # an idle watcher does not wake
                self._inbox.put(paths)

        with self._folder_events.subscribed(Subscription(self._scan.folders, on_step, self._inbox.put)):
            while not self._stopped.is_set():
                if isinstance(news := self._inbox.get(), Exception):
                    self._poll_s = _FALLBACK_POLL_S
                    self._on_watching(_warning(news))
                    return
                if news is None:
                    self._begin_burst()  # for what has happened while there were no watches
                    self._on_watching(None)
                else:
                    yield set(filter(self._files.concerns, news))

    def _polls(self) -> Generator[set[str], None, None]:
        last, took_s = self._scan, 0.0
        self._begin_burst()
        if self._rule.poll:
            self._on_watching(None)
        while not self._stopped.wait(self._rest(took_s)):
            began = time.thread_time()
            before, last = last, self._files.scan()
            took_s = time.thread_time() - began
            yield _differences(before.files, last.files)

    def _rest(self, took_s: float) -> float:
        usual = max(self._poll_s or 0, took_s * _POLL_SHARE)
        return min(usual, max(self._burst.quiet_s, _SHORTEST_REST_S) if self._burst else math.inf)


def _differences(old: Mapping[str, Stamp], new: Mapping[str, Stamp]) -> set[str]:
    """List the files that were added, removed or changed. A change of mode or links alone does not count."""
    return {path for path in old.keys() | new.keys() if old.get(path, ())[:3] != new.get(path, ())[:3]}


def _warning(error: Exception) -> str:
    text = str(error)
    if "limit" in text or "open files" in text:
        text = "the system has run out of file watches (see fs.inotify.max_user_watches and max_user_instances)"
    return f"{text}, so its files are polled; set watch_poll = true to choose that, or watch fewer folders"
