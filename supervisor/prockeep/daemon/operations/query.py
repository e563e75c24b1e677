"""The calls that only look. The store answers most of them, once it has caught up with the live jobs."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.origins import with_abandoned
from prockeep.daemon.jobs.table import CATCH_UP_S, JobTable
from prockeep.daemon.operations.status import LiveStatus
from prockeep.daemon.runtime.database import WORTH_A_WORKER_BYTES, BulkReader, Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.tasks import CALL_THREADS, SEARCH_THREADS, off_loop
from prockeep.daemon.waits import activity
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import job_id, number_of
from prockeep.model.results.base import Answer
from prockeep.model.results.replies import OneJob
from prockeep.model.results.reports import Status, Why
from prockeep.model.transfers import Changed, OutputBatch
from prockeep.model.units import format_time
from prockeep.store.output import screens
from prockeep.store.queries import StoredQuery, run_query
from prockeep.system.tree import snapshot

_LIST_JOBS = requests.Ps | requests.History | requests.Show | requests.StatusQuery


class QueryOperation:
    def __init__(self, jobs: JobTable, store: Store, bulk: BulkReader) -> None:
        self._bulk = bulk
        self._jobs = jobs
        self._store = store
        self._status = LiveStatus(store)

    async def __call__(self, call: Call, request: requests.Query) -> Answered:
        query = self._jobs.extensions.queries[type(request)]
        answer = await self._answer(query, request, call.caller.workspace)
        if isinstance(answer, Status) and (run := self._jobs.scheduled(answer.job.workspace, answer.job.name)):
            answer = replace(answer, next_run=format_time(run.due_at) if run.due_at else None)
        if isinstance(answer, OutputBatch) and isinstance(request, requests.Output) and request.in_flight:
            answer = replace(answer, labels=self._jobs.labels.of(number_of(answer.job)).as_message())
        return Answered(answer, query.shows(request, answer))

    async def _answer(self, query: StoredQuery, request: requests.Query, workspace: str | None) -> Answer:
        """Catch up with the jobs that a query reads, and answer it. Only a live job's own state is not in the store."""
        from_store = partial(self._answer_from_store, query, request, workspace)
        is_following = isinstance(request, requests.Output) and request.offset is not None
        if query.reads_any_job:
            behind = [job for job, each in self._jobs.runners.items() if each.attempt and each.attempt.output.backlog]
            await asyncio.gather(*map(self._fresh_attempt, behind))
        if isinstance(request, requests.AboutJob):
            job = self._jobs.resolve(request.job, workspace)
            attempt = None if is_following else await self._fresh_attempt(job)
            if attempt and isinstance(request, requests.StatusQuery):
                return await self._status.of(self._jobs.runners[job], attempt, from_store)
            if attempt and isinstance(request, requests.WhyQuery) and isinstance(why := await from_store(), Why):
                return replace(why, activity=await activity.look_at(self._store.db, job, attempt))
            terminal = attempt and attempt.output.terminal
            if terminal and terminal.is_whole and isinstance(request, requests.ScreenQuery):
                return screens.shown(self._store.db, self._jobs.show(job), terminal.view())
            if isinstance(request, requests.Output):
                await self._jobs.store_resting([job])
        elif isinstance(request, requests.EventsQuery | requests.Printers):  # they count no lines
            await self._jobs.until_recorded(each.id for each in self._jobs.active_in(workspace))
        else:
            await self._jobs.store_resting(each.id for each in self._jobs.active_in(workspace))
        return await from_store()

    async def _answer_from_store(self, query: StoredQuery, request: requests.Query, workspace: str | None) -> Answer:
        """Run a query in a worker process if it has much to parse, and otherwise in a thread."""
        size = 0
        if query.is_heavy(request):
            size = await self._store.read(lambda db: query.bytes_to_parse(db, request, workspace))
        if size >= WORTH_A_WORKER_BYTES:
            return await self._bulk.read(partial(run_query, query.answer, request, workspace), size)
        is_unwanted = threading.Event()

        def checkpoint() -> None:
            if is_unwanted.is_set():
                raise asyncio.CancelledError

        active = self._jobs.active_in(None) if isinstance(request, _LIST_JOBS) else []
        try:
            return await self._store.read(
                lambda db: with_abandoned(query.answer(db, request, workspace, checkpoint), active, workspace),
                SEARCH_THREADS if size or query.reads_any_job else CALL_THREADS,
            )
        finally:
            is_unwanted.set()  # if the call was cancelled, the query stops at its next checkpoint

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


@dataclass
class ChangesOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Changes) -> Changed:
        waiters, deadline = self.jobs.waiters, call.deadline
        job = self.jobs.resolve(request.job, call.caller.workspace) if request.job else None
        with waiters.follow(job), waiters.watch(job) as bell:
            while True:
                changed = waiters.since(request.after)
                if changed is None:  # any job may have changed
                    return Changed(waiters.token, None)
                has_news = job in changed if job else bool(changed)
                if has_news or deadline.has_passed:
                    return Changed(waiters.token, list(map(job_id, changed)))
                await bell.wait(deadline.left)


@dataclass
class OwnerOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.Owner) -> OneJob:
        await asyncio.gather(*(self.jobs.settled(job, Deadline(0)) for job in self.jobs.runners))
        trees = {job: runner.attempt.tree for job, runner in self.jobs.runners.items() if runner.attempt}

        def find() -> int | None:
            everyone = snapshot()
            pids = ((job, each.pid) for job, tree in trees.items() for each in tree.among(everyone))
            return next((job for job, pid in pids if pid == request.pid), None)

        if (job := await off_loop(find)) is None:
            raise ProckeepError(
                "not_found", f"process {request.pid} is in no job's tree", "`prockeep ps` lists the jobs"
            )
        return OneJob(self.jobs.show(job))
