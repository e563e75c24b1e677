"""Recording two facts about each attempt: the state of its git repository, and any failure that a pipeline hid."""

import asyncio
import os
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from prockeep.daemon.jobs.events import MainProcessGone
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers import pipelines
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.tasks import Tasks, off_loop
from prockeep.findings import baselines
from prockeep.model.caller import Context
from prockeep.model.errors import ProckeepError
from prockeep.model.events import AttemptEnded, Started
from prockeep.model.jobs import has_failed
from prockeep.model.wire import to_json
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts
from prockeep.store.jobs.facts import AttemptId, FactKind
from prockeep.system import contexts, git

PATIENCE_S = 1.0
_THREADS = ThreadPoolExecutor(4, "git")
_FACT_BYTES = 64 << 10


class _Wanted(NamedTuple):
    run: AttemptId
    directory: str
    kind: FactKind


class _Reading:
    """One look at a repository, for all attempts that have started or ended in it since the last."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.as_of = time.time()
        self.wanted: list[_Wanted] = []


class GitStates:
    """Reads git in the background, with one reading at a time for each repository."""

    def __init__(self, jobs: JobTable, store: Store, own: Context, feed: EventFeed, tasks: Tasks) -> None:
        self._jobs = jobs
        self._store = store
        self._own = own
        self._tasks = tasks
        self._next: dict[str, _Reading] = {}  # by root
        self._latest: dict[str, asyncio.Task[None]] = {}  # by root
        feed.subscribe(Started, lambda event: self._read(AttemptId(event.job, event.attempt), "git"))
        feed.subscribe(AttemptEnded, self._on_ended)

    async def settled(self, directory: str, patience_s: float = PATIENCE_S) -> None:
        """Wait a little for the states that are still being read in a directory's repository."""
        root = self._latest and git.find_root(directory)
        if root and (task := self._latest.get(root)):
            await asyncio.wait([task], timeout=patience_s)

    def read_at_end(self, run: AttemptId) -> None:
        """Find out whether files were edited while an attempt ran."""
        self._read(run, "git_at_end")

    def read_afterwards(self, run: AttemptId, directory: str) -> None:
        """Take the state of a run that nobody saw begin. Its caller's context is unknown, so our own git is used."""
        self._want(_Wanted(run, directory, "git"), os.environ)

    def _on_ended(self, event: AttemptEnded) -> None:
        if has_failed(event.state, event.exit_code) and self._jobs.record(event.job).readiness:
            self.read_at_end(AttemptId(event.job, event.attempt))  # a server may have reloaded an edit, and died of it

    def _read(self, run: AttemptId, kind: FactKind) -> None:
        if not ((runner := self._jobs.runners.get(run.job)) and runner.inherited):
            return
        if (context := runner.inherited.context) and contexts.may_be_more_confined(context, self._own):
            return  # the caller's PATH chooses the git, which would then run outside the caller's sandbox
        self._want(_Wanted(run, runner.record.spec.cwd, kind), runner.inherited.environment)

    def _want(self, wanted: _Wanted, environment: Mapping[str, str]) -> None:
        if not (root := git.find_root(wanted.directory)):
            return
        if root not in self._next:
            self._next[root] = _Reading(environment)
            self._latest[root] = self._tasks.spawn(self._record(root, self._latest.get(root)))
        self._next[root].wanted.append(wanted)

    async def _record(self, root: str, earlier: asyncio.Task[None] | None) -> None:
        try:
            if earlier:
                await asyncio.wait([earlier])
            reading = self._next.pop(root)
            if found := await off_loop(partial(git.read, root, reading.environment, reading.as_of), _THREADS):
                wanted = [each for each in reading.wanted if found.covers(each.directory)]
                with suppress(ProckeepError):  # on a full disk, a diff does without it
                    await self._store.writer.commit_small(partial(_save, wanted=wanted, state=found.state), _FACT_BYTES)
        finally:
            if self._latest.get(root) is asyncio.current_task():
                del self._latest[root]


def _save(db: Database, wanted: list[_Wanted], state: git.GitState) -> None:
    """Store a state. That at an attempt's end is stored only if it differs from that at its start."""
    for run, _, kind in wanted:
        at_start = kind == "git_at_end" and baselines.git_state(db, run)
        if not (at_start and at_start.key and at_start.key == state.key):
            facts.save(db, run, kind, to_json(state))


class PipelineFailures:
    """Stores what bash has reported of a job's pipeline, when the main process has ended."""

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed) -> None:
        self._jobs = jobs
        self._store = store
        feed.subscribe(MainProcessGone, self._on_gone)

    def _on_gone(self, event: MainProcessGone) -> Coroutine[Any, Any, None] | None:
        record, attempt = self._jobs.record(event.job), self._jobs.attempt(event.job)
        statuses = attempt and pipelines.is_watched(record.spec) and pipelines.reported_statuses(attempt.keeper.folder)
        save = partial(facts.save, run=AttemptId(record.id, record.attempt), kind="pipeline", value=statuses)
        return self._store.writer.commit(save) if statuses else None
