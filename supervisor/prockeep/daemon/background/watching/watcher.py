"""Turning the changes of a service's files into one report for each burst. It blocks, so it has a thread.

The system's events only say when to look. What has changed is told by comparing scans, so an editor's passing files
count for nothing, and an event that is lost or comes twice does no harm.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from prockeep.daemon.background.watching.files import Stamp, WatchedFiles
from prockeep.model.services import WatchRule
from prockeep.system import backend

_STEP_MS = 100  # watchfiles looks for its events this often
_FALLBACK_POLL_S = 1.0
_POLL_SHARE = 10  # polling rests this many times as long as a scan takes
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


@dataclass
class FileWatcher:
    files: WatchedFiles
    rule: WatchRule
    since: float  # what changed after this, and before we began, is reported too
    on_change: Callable[[list[FileChange]], object]
    on_watching: Callable[[str | None], object]  # with a warning, or None
    stopped: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        self._poll_s, self._scan = self.rule.poll, self.files.scan()
        self._reported = {
            path: each if each.changed_at <= self.since else _UNKNOWN for path, each in self._scan.files.items()
        }
        self._burst: _Burst | None = None
        while not self.stopped.is_set():
            try:
                self._watch()
            except FileNotFoundError:  # a folder has gone since the scan
                self.stopped.wait(_STEP_MS / 1000)
                self._scan = self.files.scan()
            except (OSError, RuntimeError) as error:
                self._poll_s = _FALLBACK_POLL_S
                self.on_watching(_warning(error))

    def _watch(self) -> None:
        with closing(self._polls() if self._poll_s else self._events()) as steps:
            first = next(steps, set())
            self.on_watching(None)
            with suppress(RuntimeError):  # watchfiles gives up at a name that is not UTF-8, and can begin again
                self._follow(first, steps)

    def _follow(self, first: set[str], steps: Generator[set[str], None, None]) -> None:
        """Follow the steps until other folders have to be watched."""
        folders, is_outdated = self._scan.folders, False
        self._burst = self._burst or _Burst(self.rule.debounce)  # for what happened before the watches were set
        for paths in steps:
            paths, first = paths | first, set()
            if paths:
                self._burst = self._burst or _Burst(self.rule.debounce)
                self._burst.note(paths)
                is_outdated |= not folders.isdisjoint(paths)  # a folder that is made anew has no watch
            if self._burst and self._burst.is_over(is_quiet=not paths):
                self._look(self._burst)
                if not self._poll_s and (is_outdated or self._scan.folders != folders):
                    return

    def _look(self, burst: _Burst) -> None:
        before, self._scan = self._scan, self.files.scan()
        changed = _differences(self._reported, self._scan.files)
        is_bulk = len(changed) > _MANY_FILES
        if (is_bulk or self._scan.folders - before.folders) and changed - burst.scanned and not burst.is_overdue:
            burst.scanned, burst.quiet_s = changed, max(burst.quiet_s, _BULK_QUIET_S * is_bulk)
            burst.last_at = burst.grown_at = time.time()
            return
        if changed:
            self.on_change([self._change(path, burst) for path in sorted(changed)])
        self._reported, self._burst = self._scan.files, None

    def _change(self, path: str, burst: _Burst) -> FileChange:
        """A file server's clock may be wrong, so a file's own time counts only within the burst."""
        stamp, earliest = self._scan.files.get(path), burst.began - 2 * (self._poll_s or _FALLBACK_POLL_S)
        at = min(max(stamp.changed_at, earliest), time.time()) if stamp else burst.last_at
        return FileChange(path, at, path not in self._reported)

    def _events(self) -> Generator[set[str], None, None]:
        from watchfiles import watch

        folders = [folder for folder in self._scan.folders if folder.isprintable()]
        if backend.WATCHES_WHOLE_TREES:
            folders = [folder for folder in folders if os.path.dirname(folder) not in self._scan.folders]
        as_named = {os.path.realpath(folder): folder for folder in folders} if backend.WATCHES_WHOLE_TREES else {}
        for events in watch(
            *folders,
            watch_filter=None,
            stop_event=self.stopped,
            yield_on_timeout=True,
            recursive=backend.WATCHES_WHOLE_TREES,
            force_polling=False,
            ignore_permission_denied=False,  # or it would hide that the watches have run out
            debug=False,
            debounce=0,
            step=_STEP_MS,
            rust_timeout=_STEP_MS,
        ):
            yield set(filter(self.files.concerns, (_renamed(path, as_named) for _, path in events)))

    def _polls(self) -> Generator[set[str], None, None]:
        last, took_s = self._scan, 0.0
        yield set()
        while not self.stopped.wait(self._rest(took_s)):
            began = time.monotonic()
            before, last = last, self.files.scan()
            took_s = time.monotonic() - began
            yield _differences(before.files, last.files)

    def _rest(self, took_s: float) -> float:
        usual = max(self._poll_s or 0, took_s * _POLL_SHARE)
        return min(usual, max(self._burst.quiet_s, _STEP_MS / 1000) if self._burst else math.inf)


def _differences(old: Mapping[str, Stamp], new: Mapping[str, Stamp]) -> set[str]:
    """A change of a file's mode or links alone is none."""
    return {path for path in old.keys() | new.keys() if old.get(path, ())[:3] != new.get(path, ())[:3]}


def _renamed(path: str, as_named: Mapping[str, str]) -> str:
    """macOS reports paths with their links resolved."""
    return next((name + path[len(real) :] for real, name in as_named.items() if path.startswith(f"{real}/")), path)


def _warning(error: Exception) -> str:
    text = str(error)
    if "limit" in text or "open files" in text:
        text = "the system has run out of file watches (see fs.inotify.max_user_watches and max_user_instances)"
    return f"{text}, so its files are polled; set watch_poll = true to choose that, or watch fewer folders"
