"""The queries, answered by the store once it has caught up with the live jobs."""

import asyncio
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from prockeep.daemon.call import Call
from prockeep.daemon.facts.git_states import GitStates
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.table import CATCH_UP_S, JobTable
from prockeep.daemon.operations.abandoned import with_abandoned
from prockeep.daemon.operations.status import LiveStatus
from prockeep.daemon.runtime.bulk import WORTH_A_WORKER_BYTES, BulkReader
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.threads import CALL_THREADS, SEARCH_THREADS, off_loop
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.wire import to_json
from prockeep.store import queries
from prockeep.store.db.statements import Database
from prockeep.store.output import screens

_GIT_PATIENCE_S = 10.0
_LIST_JOBS = requests.Ps | requests.History | requests.Show | requests.StatusQuery


class QueryOperation:
    def __init__(self, jobs: JobTable, store: Store, bulk: BulkReader, git: GitStates) -> None:
        self._bulk = bulk
        self._git = git
        self._jobs = jobs
        self._store = store
        self._status = LiveStatus(store)

    async def __call__(self, call: Call, request: requests.Query) -> Any:
        workspace = call.caller.workspace
        is_following = isinstance(request, requests.Output) and request.offset is not None
        if isinstance(request, requests.AboutJob) and not is_following:
            job = self._jobs.resolve(request.job, workspace)
            attempt = await self._fresh_attempt(job)
            if attempt and isinstance(request, requests.StatusQuery):
                status = await self._status.of(self._jobs.runners[job], attempt, request)
                return await off_loop(partial(with_abandoned, status, self._jobs.active_in(None), workspace))
            terminal = attempt and attempt.output.terminal
            if terminal and terminal.is_whole and isinstance(request, requests.ScreenQuery):
                return screens.shown(self._store.db, self._jobs.show(job), terminal.view())
            if isinstance(request, requests.DiffQuery):
                await self._git.settled(job, _GIT_PATIENCE_S)
        elif isinstance(request, requests.Search):
            behind = [job for job, each in self._jobs.runners.items() if each.attempt and each.attempt.output.backlog]
            await asyncio.gather(*map(self._fresh_attempt, behind))
        elif not is_following:
            await self._jobs.until_recorded(each.id for each in self._jobs.active_in(workspace))
        await self._jobs.store_resting(self._jobs_read_by(request, workspace))
        answer = await self._answer_from_store(request, workspace)
        if isinstance(request, requests.Output) and request.in_flight:
            answer["labels"] = self._jobs.labels.of(self._jobs.resolve(request.job, workspace)).as_message()
        return answer

    async def _answer_from_store(self, request: requests.Query, workspace: str | None) -> Any:
        """Run a query in a worker process if it has much to parse, and otherwise in a thread."""
        size = 0
        if queries.may_be_heavy(request):
            size = await self._store.read(partial(queries.bytes_to_parse, request=request, workspace=workspace))
        if size >= WORTH_A_WORKER_BYTES:
            return await self._bulk.read(partial(queries.answer, request=request, workspace=workspace), size)
        return await self._answer_in_thread(
            request, workspace, is_long=size > 0 or isinstance(request, requests.Search)
        )

    def _jobs_read_by(self, request: requests.Query, workspace: str | None) -> list[int]:
        """List the jobs whose output must be stored before a query is answered."""
        if isinstance(request, requests.DiffQuery):
            return list(self._jobs.runners)
        if isinstance(request, requests.AboutJob):
            return [self._jobs.resolve(request.job, workspace)] if isinstance(request, requests.Output) else []
        if isinstance(request, requests.EventsQuery | requests.Printers):
            return []
        return [each.id for each in self._jobs.active_in(workspace)]

    async def _answer_in_thread(self, request: requests.Query, workspace: str | None, is_long: bool) -> Any:
        """Run a query in a thread. If the call is cancelled, the query stops at its next checkpoint."""
        is_unwanted = threading.Event()

        def checkpoint() -> None:
            if is_unwanted.is_set():
                raise asyncio.CancelledError

        threads = SEARCH_THREADS if is_long else CALL_THREADS
        active = self._jobs.active_in(None) if isinstance(request, _LIST_JOBS) else []

        def answer(db: Database) -> Any:
            return to_json(with_abandoned(queries.answer(db, request, workspace, checkpoint), active, workspace))

        try:
            return await self._store.read(answer, threads)
        finally:
            is_unwanted.set()

    async def _fresh_attempt(self, job: int) -> LiveAttempt | None:
        """Store what a job has printed by now, and return its attempt if it has one."""
        await self._jobs.until_recorded([job])
        runner = self._jobs.runners.get(job)
        with suppress(TimeoutError, ProckeepError):
            async with asyncio.timeout(CATCH_UP_S):
                if runner and await self._jobs.settled(job, Deadline(None)) and (attempt := runner.attempt):
                    await attempt.output.catch_up()
                    await self._jobs.up_to_date(job)
        return runner.attempt if runner and runner.record.active else None
