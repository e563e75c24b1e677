"""`wait`: answer once a job, or several, meet a condition or end."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from prockeep.daemon.call import Answered, Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.daemon.waits.idleness import IdleWatch
from prockeep.daemon.waits.reply import ReplyBuilder, shown_by
from prockeep.daemon.waits.wait import JobWait, check_conditions, implied_input_rule, start_of_wait
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.record import Record
from prockeep.model.results.replies import PENDING, Replies, Reply
from prockeep.store.jobs import journal, records
from prockeep.store.output.log import Log
from prockeep.text.budgets import Budget

_LEAST_SHARE = 200
_JOB_BYTES = 600  # what one more job takes of a reply that is measured as JSON
_HEADER_CHARS = 60
_JUST_FAILED_S = 60.0


@dataclass
class WaitOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder

    async def __call__(self, call: Call, request: requests.Wait) -> Answered:
        job = self.jobs.choose(call, request.job)
        start = await start_of_wait(self.jobs, self.store.db, call, request, job)
        wait = JobWait(self.jobs, self.store, request, start, call, implied_input_rule(request, self.jobs.record(job)))
        reply = await self.replies.build(wait, await wait.reason())
        return Answered(reply, [shown_by(reply)])


@dataclass(eq=False)
class _Awaited:
    """One of the jobs, with its wait and how that has ended."""

    wait: JobWait
    job: Job  # as it was last seen, since it may be removed while the others run on
    reason: str = PENDING

    @property
    def has_failed(self) -> bool:
        return self.reason == "not_ready" or (self.reason == "ended" and self.job.failed)


@dataclass
class WaitForManyOperation:
    jobs: JobTable
    store: Store
    replies: ReplyBuilder
    tasks: Tasks

    async def __call__(self, call: Call, request: requests.WaitForMany) -> Answered:
        check_conditions(request)
        chosen = self.jobs.choose_all(call, request.jobs) or self._services(call)
        # A server that has nothing to do says nothing about the compiler beside it, so `idle` is of all together.
        rule = request.return_when or ("first" if request.idle is None else "first_failure")
        idle = None if request.idle is None or rule == "first" else IdleWatch(self.jobs, chosen, request.idle)
        awaited = []
        for job in chosen:
            start = await start_of_wait(self.jobs, self.store.db, call, request, job)
            input_rule = implied_input_rule(request, self.jobs.record(job))
            wait = JobWait(self.jobs, self.store, request, start, call, input_rule, idle=idle)
            awaited.append(_Awaited(wait, self.jobs.show(job)))
        met = await self._until_decided(awaited, rule)
        decisive = _deciding(met, rule) or met
        built = await self._with_output(decisive, request, len(chosen))
        is_over = len(met) == len(chosen) or _deciding(met, rule)
        replies = [built.get(each) or self._without_output(each) for each in awaited]
        if not is_over:
            replies = await asyncio.gather(*map(_with_activity, replies, awaited))
        return Answered(Replies(decisive[-1].reason if is_over else "deadline", replies), list(map(shown_by, replies)))

    def _services(self, call: Call) -> list[int]:
        """List the live services, or else the background jobs. Those that an edit may just have killed count too."""
        live = [each for each in self.jobs.active_in(call.workspace) if each.live]
        failed = records.failed_since(self.store.db, call.workspace, time.time() - _JUST_FAILED_S)
        killed = [each for each in failed if each.spec.service and self._is_news(call, each)]
        background = [each for each in (*live, *killed) if not each.origin.foreground]
        if not background:
            raise ProckeepError("not_running", f"no service is live in {call.workspace}", "run `up`, or name a job")
        return [each.id for each in [each for each in background if each.spec.service] or background]

    def _is_news(self, call: Call, record: Record) -> bool:
        """Tell whether a job is the newest of its name, and has events that the reader has not been told."""
        db = self.store.db
        is_newest = records.newest_named(db, record.spec.name or "", call.workspace) == record.id
        return is_newest and self.jobs.place_of(call, record.id).told < journal.last_event(db, record.id)

    async def _until_decided(self, awaited: list[_Awaited], rule: str) -> list[_Awaited]:
        """Wait until the rule holds or time is up. Return the waits that are met, in the order of their ends."""
        running = {self.tasks.spawn(each.wait.reason()): each for each in awaited}
        met = list[_Awaited]()
        try:
            while running and not (_deciding(met, rule) and all(map(self._is_live, running.values()))):
                for task in (await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED))[0]:
                    each = running.pop(task)
                    if task.result() != "deadline":
                        each.reason = task.result()
                        self._refresh(each)
                        met.append(each)
        finally:
            for task in running:
                task.cancel()
        return met

    def _is_live(self, each: _Awaited) -> bool:
        return (runner := self.jobs.runners.get(each.wait.job)) is not None and runner.record.live

    def _refresh(self, each: _Awaited) -> None:
        with suppress(ProckeepError):
            each.job = self.jobs.show(each.wait.job)

    async def _with_output(self, some: list[_Awaited], request: requests.Waiting, count: int) -> dict[_Awaited, Reply]:
        """Share the budget among some of `count` jobs. Those with little output go first, and leave the rest."""
        logs = {each: log for each in some if (log := Log.if_present(self.store.db, each.wait.job))}
        budget, built = Budget.of(request, requests.DEFAULT_MAX_CHARS), dict[_Awaited, Reply]()
        room = budget.size - (count - 1) * (_JOB_BYTES if request.max_bytes else _HEADER_CHARS * request.brief)
        for each in sorted(logs, key=lambda each: logs[each].tip.size - each.wait.start.shown.offset):
            share = max(room // (len(logs) - len(built)), min(_LEAST_SHARE, budget.size // len(logs)), 1)
            built[each] = await self.replies.build(each.wait, each.reason, budget._replace(size=share))
            room -= budget.cost(built[each].output)
        return built

    def _without_output(self, each: _Awaited) -> Reply:
        """Make a reply with no output. Its cursor stays where the wait began, so that a later wait gives that."""
        wait, attempt = each.wait, self.jobs.attempt(each.wait.job)
        self._refresh(each)
        note = wait.why_not_ready or (wait.idle.doing(attempt) if wait.idle and attempt else None)
        return Reply(
            job=each.job,
            reason=each.reason,
            cursor=str(wait.start.shown),
            omitted_lines=0,
            dropped_bytes=0,
            note=note if records.exists(self.store.db, wait.job) else "it has been removed, with its output",
            output="",
        )


async def _with_activity(reply: Reply, each: _Awaited) -> Reply:
    return replace(reply, activity=await each.wait.activity()) if reply.reason == PENDING else reply


def _deciding(met: list[_Awaited], rule: str) -> list[_Awaited]:
    """Pick the waits that end the whole one before all are met."""
    return [each for each in met if rule == "first" or (rule == "first_failure" and each.has_failed)]
