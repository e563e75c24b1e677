"""Keeping a watcher for each service that has `watch`, also after it has crashed, and restarting it on a change."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from prockeep.config.env_files import EnvReader
from prockeep.config.watched_files import WatchedFiles
from prockeep.daemon.jobs import origins, transitions
from prockeep.daemon.jobs.control import restart_job
from prockeep.daemon.jobs.events import JobDismissed, JobRemoved, RecordChanged, ServicesDismissed
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.operations import specs
from prockeep.daemon.operations.specs import with_pipes
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks, log_failure
from prockeep.model.errors import ProckeepError
from prockeep.model.events import JobEvent, Warned
from prockeep.model.jobs import State
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Record, Spec, StopOrder, WatchRule
from prockeep.services.events import EnvironmentReleased, ServiceUp
from prockeep.services.watching.events import FolderEvents
from prockeep.services.watching.loops import LoopGuard
from prockeep.services.watching.watcher import FileChange, FileWatcher
from prockeep.store.jobs import journal, records
from prockeep.text.printable import shortened

_FIRST_SCAN_S = 10.0  # `up` waits this long at most, to report a watcher's trouble
_LONGEST_PATH = 200


@dataclass
class _Watched:
    spec: Spec
    watcher: FileWatcher
    has_begun: asyncio.Event = field(default_factory=asyncio.Event)
    guard: LoopGuard = field(default_factory=LoopGuard)


class WatchingTask:
    """Starts and stops the watchers, and acts on what they report."""

    is_busy = False  # a live job keeps the supervisor, and so does an ended one's kept file

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed, tasks: Tasks) -> None:
        self._jobs = jobs
        self._store = store
        self._feed = feed
        self._tasks = tasks
        self._events = FolderEvents()
        self._watched: dict[int, _Watched] = {}
        feed.subscribe(RecordChanged, self._on_change)
        feed.subscribe(ServiceUp, self._await_first_scan)
        feed.subscribe(JobRemoved, self._drop_job)
        feed.subscribe(JobDismissed, self._drop_job)
        feed.subscribe(ServicesDismissed, self._drop_services)

    def needs(self, job: int) -> bool:
        return job in self._watched

    async def run(self) -> None:
        for record in self._jobs.with_environment():
            self._update_watcher(record)

    def _on_change(self, event: RecordChanged) -> None:
        if runner := self._jobs.runners.get(event.job):
            self._update_watcher(runner.record)
            for job, each in list(self._watched.items()):
                if job != event.job and each.spec.name == runner.record.spec.name:
                    self._update_watcher(self._jobs.record(job))  # it may have lost its name

    def _update_watcher(self, record: Record) -> None:
        """Start or stop a job's watcher, as its record now calls for."""
        if not (rule := record.spec.service and record.spec.service.watch):
            return
        if not self._is_wanted(record):
            self._drop(record.id)
        elif record.id not in self._watched:
            self._begin(record, rule)

    def _is_wanted(self, record: Record) -> bool:
        spec = record.spec
        if record.wanted is Wanted.STOP or record.boot_id != BOOT_ID:
            return False
        return record.live or records.newest_named(self._store.db, spec.name or "", spec.workspace) == record.id

    def _drop(self, job: int) -> None:
        if watched := self._watched.pop(job, None):
            watched.watcher.stop()
            watched.has_begun.set()
            self._feed.publish(EnvironmentReleased())

    def _drop_job(self, event: JobEvent) -> None:
        self._drop(event.job)

    def _drop_services(self, event: ServicesDismissed) -> None:
        for job in [job for job, each in self._watched.items() if event.covers(each.spec)]:
            self._drop(job)

    async def _await_first_scan(self, event: ServiceUp) -> None:
        if event.job in self._jobs.runners:
            self._update_watcher(self._jobs.record(event.job))  # its workspace may have been away for a while
        if watched := self._watched.get(event.job):
            await Deadline(_FIRST_SCAN_S).or_none(watched.has_begun.wait())

    def _begin(self, record: Record, rule: WatchRule) -> None:
        job, loop, since = record.id, asyncio.get_running_loop(), self._start_of(record)

        def on_loop(work: Callable[..., Coroutine[Any, Any, None]], argument: object) -> None:
            loop.call_soon_threadsafe(lambda: self._tasks.spawn(work(job, watched, argument)))

        def watch() -> None:
            try:
                watched.watcher.run(since)
            except Exception as error:
                log_failure(f"the watcher of j{job}", error)
                on_loop(self._on_watching, f"its files are no longer watched: {error}")

        files = WatchedFiles(record.spec.workspace, rule, os.path.dirname(self._store.path))
        reports = partial(on_loop, self._on_files), partial(on_loop, self._on_watching)
        self._watched[job] = watched = _Watched(record.spec, FileWatcher(files, rule, self._events, *reports))
        threading.Thread(target=watch, name="watcher", daemon=True).start()

    async def _on_watching(self, job: int, watched: _Watched, warning: str | None) -> None:
        try:
            if warning:
                await self._jobs.note(Warned(job, warning))
        finally:
            watched.has_begun.set()
        self._drop_if_workspace_is_gone(job, watched.spec.workspace)

    def _drop_if_workspace_is_gone(self, job: int, workspace: str) -> bool:
        """Stop watching a workspace that was deleted: that is no edit, and nobody could run `down` in it."""
        if is_gone := not origins.has_folder(workspace):
            self._drop(job)
        return is_gone

    async def _on_files(self, job: int, watched: _Watched, changes: list[FileChange]) -> None:
        await self._jobs.settled(job, Deadline(None))
        if paths := await self._jobs.in_turn(partial(self._edits_among, job, watched, changes)):
            try:
                restart = partial(self._restart, job, watched, paths, reader := EnvReader())
                await with_pipes(reader, Deadline(None), partial(self._jobs.in_turn, restart))
            except ProckeepError as error:
                attempt = self._jobs.record(job).attempt
                await self._jobs.note(Warned(job, f"a change has not restarted it: {error}", attempt))

    def _may_restart(self, job: int, watched: _Watched) -> bool:
        if self._watched.get(job) is not watched or not self._is_wanted(record := self._jobs.record(job)):
            return False
        is_about_to_start = record.state is State.QUEUED or (record.live and record.wanted is Wanted.RESTART)
        return not (self._drop_if_workspace_is_gone(job, record.spec.workspace) or is_about_to_start)

    async def _edits_among(self, job: int, watched: _Watched, changes: list[FileChange]) -> list[str]:
        """Give the changed files that call for a restart now."""
        if not self._may_restart(job, watched):
            return []
        record = self._jobs.record(job)
        workspace, started_at = record.spec.workspace, self._start_of(record)
        news = [each for each in changes if each.time > started_at]
        edits, own, restless = watched.guard.sift(news, started_at, time.time())
        if own:
            text = f"it seems to write {_describe_paths(own, workspace)} itself, so that restarts it no more"
            await self._jobs.note(Warned(job, f"{text}; add it to watch_ignore or .gitignore"))
        if restless:
            text = f"{_describe_paths(restless, workspace)} keeps changing, so the restart waits until it is still"
            await self._jobs.note(Warned(job, f"{text}; if the service writes it, use watch_ignore", record.attempt))
        if not edits and (due_at := watched.guard.look_again_at(started_at)):
            self._tasks.spawn(self._look_again(job, watched, due_at))
        return [each.path for each in edits]

    async def _look_again(self, job: int, watched: _Watched, due_at: float) -> None:
        await asyncio.sleep(due_at - time.time())
        if job in self._watched and watched.guard.look_again_at(self._start_of(self._jobs.record(job))) == due_at:
            await self._on_files(job, watched, [])

    async def _restart(self, job: int, watched: _Watched, paths: list[str], reader: EnvReader) -> None:
        if not (self._may_restart(job, watched) and (inherited := self._jobs.inherited_of(job))):
            return
        spec = self._jobs.record(job).spec
        named = {*map(os.path.normpath, spec.env_files)}
        if any(path in named or os.path.basename(path).startswith(".env") for path in paths):
            inherited = specs.with_env_files(spec, inherited, reader)
        order = StopOrder(f"a change to {_describe_paths(paths, spec.workspace)}")
        decide = partial(transitions.restart_requested, order=order, boot_id=BOOT_ID)
        await restart_job(self._jobs, job, inherited, decide)

    def _start_of(self, record: Record) -> float:
        """Give the time up to which the job's last attempt can know its files."""
        if record.state is State.FAILED_TO_START and record.ended_at:
            return record.ended_at
        last = journal.last_attempts(self._store.db, record.id, 1)
        return datetime.fromisoformat(last[0].started_at).timestamp() if last else record.created_at


def _describe_paths(paths: list[str], workspace: str) -> str:
    first, more = shortened(os.path.relpath(paths[0], workspace), _LONGEST_PATH), len(paths) - 1
    return first + (f" and {more:,} more file{'s' * (more > 1)}" if more else "")
