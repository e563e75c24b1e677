"""The system's events about the folders of all watchers.

watchfiles wakes ten times a second, so all share one instance of it. It takes its folders once, at its start.
"""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from prockeep.system import backend

_STEP_MS = 100


@dataclass(eq=False)
class Subscription:
    """One watcher's folders, and the functions by which it hears of them."""

    folders: frozenset[str]
    on_step: Callable[[set[str]], object]  # with the paths of the events since the last step, if any
    on_start: Callable[[Exception | None], object]  # events before it may be lost; after an error, none will come
    has_started: bool = False


class FolderEvents:
    """Watches the folders of all subscriptions on one thread, and begins anew whenever those change."""

    def __init__(self) -> None:
        self._subscriptions: list[Subscription] = []
        self._lock = threading.Lock()
        self._is_outdated = threading.Event()
        self._is_running = False

    @contextmanager
    def subscribed(self, subscription: Subscription) -> Iterator[None]:
        with self._lock:
            self._subscriptions.append(subscription)
            self._is_outdated.set()
            if not self._is_running:
                threading.Thread(target=self._run, name="folder-events", daemon=True).start()
                self._is_running = True
        try:
            yield
        finally:
            self._remove(subscription)

    def _remove(self, subscription: Subscription) -> None:
        with self._lock, suppress(ValueError):
            self._subscriptions.remove(subscription)
            self._is_outdated.set()

    def _run(self) -> None:
        while subscriptions := self._current():
            try:
                self._watch(subscriptions)
            except FileNotFoundError:
                continue  # a folder has gone just now
            except Exception as error:  # the newcomers have most likely asked for too much
                for each in [each for each in subscriptions if not each.has_started] or subscriptions:
                    self._remove(each)
                    each.on_start(error)

    def _current(self) -> list[Subscription]:
        with self._lock:
            self._is_outdated.clear()
            self._is_running = bool(self._subscriptions)
            return list(self._subscriptions)

    def _watch(self, subscriptions: list[Subscription]) -> None:
        from watchfiles import watch

        wanted = {folder for each in subscriptions for folder in each.folders if _can_watch(folder)}
        roots = {os.path.realpath(each): each for each in wanted if os.path.dirname(each) not in wanted}
        steps = watch(
            *(roots if backend.WATCHES_WHOLE_TREES else wanted),
            watch_filter=None,
            debounce=0,
            step=_STEP_MS,
            rust_timeout=_STEP_MS,
            yield_on_timeout=True,
            stop_event=self._is_outdated,
            recursive=backend.WATCHES_WHOLE_TREES,
            force_polling=False,
            ignore_permission_denied=False,  # or it would hide that the watches have run out
            debug=False,
        )
        if next(steps, None) is None:
            return
        for each in subscriptions:
            each.has_started = True
            each.on_start(None)
        links = {real: name for real, name in roots.items() if real != name}
        with suppress(RuntimeError):  # it gives up at a name that is not UTF-8, and can begin again
            for events in steps:
                paths = {name for _, path in events for name in _names_of(path, links)}
                for each in subscriptions:
                    each.on_step(paths)


def _can_watch(folder: str) -> bool:
    """Tell whether a folder is readable and has a name in UTF-8, since watchfiles takes no other."""
    return folder.encode(errors="replace") == os.fsencode(folder) and os.access(folder, os.R_OK)


def _names_of(path: str, links: Mapping[str, str]) -> list[str]:
    """List the names by which a watcher may know a path. macOS reports it with its links resolved."""
    return [path, *(name + path[len(real) :] for real, name in links.items() if path.startswith(f"{real}/"))]
