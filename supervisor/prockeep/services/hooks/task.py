"""Following each service that has hooks, and starting a hook once for each of its occasions."""

import math
from collections import defaultdict
from functools import partial

from prockeep.daemon.jobs.events import RecordChanged
from prockeep.daemon.jobs.side_jobs import SideJob, fact_of, side_name, start_side_job
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model.errors import ProckeepError
from prockeep.model.events import Skipped, Warned
from prockeep.model.record import Hook, Record
from prockeep.services.events import EnvironmentReleased
from prockeep.services.hooks import occasions
from prockeep.services.hooks.limits import HookLoopGuard, RateLimit, follows_own_restart
from prockeep.services.hooks.occasions import EventOccasions, LineOccasions, Occasion, OccasionSource
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.store.output.log import Log
from prockeep.store.output.reads import tail_text

_LAST_LINES = 100


class HooksTask:
    """Runs one task for each hook of each service, until the job is over and its last occasion is handled."""

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed, tasks: Tasks) -> None:
        self._jobs = jobs
        self._store = store
        self._feed = feed
        self._tasks = tasks
        self._following: set[tuple[int, str]] = set()
        self._limits = defaultdict[tuple[str, str], RateLimit](RateLimit)
        self._guards = defaultdict[tuple[str, str], HookLoopGuard](HookLoopGuard)
        feed.subscribe(RecordChanged, self._on_change)

    @property
    def is_busy(self) -> bool:
        return bool(self._following)

    def needs(self, job: int) -> bool:
        return any(each == job for each, _ in self._following)

    async def run(self) -> None:
        for record in self._jobs.with_environment():
            self._begin(record)

    def _on_change(self, event: RecordChanged) -> None:
        if runner := self._jobs.runners.get(event.job):
            self._begin(runner.record)

    def _begin(self, record: Record) -> None:
        """Begin to follow a job's hooks. A job from before a reboot fires none, since a query must start nothing."""
        if not record.spec.service or record.boot_id != BOOT_ID:
            return
        for hook in record.spec.service.hooks:
            if (record.id, hook.key) not in self._following:
                self._following.add((record.id, hook.key))
                self._tasks.spawn(self._follow(record, hook))

    async def _follow(self, record: Record, hook: Hook) -> None:
        """Handle a hook's occasions as they come, and store the position after each."""
        job, waiters = record.id, self._jobs.waiters
        try:
            source: OccasionSource = EventOccasions(self._store, record, hook)
            if hook.pattern:
                source = LineOccasions(self._store, job, self._jobs.pattern_for(job, hook.pattern))
            position = occasions.load_position(self._store.db, job, hook.key)
            followed = [job] if hook.pattern else []
            with waiters.follow(*followed), waiters.watch(job) as bell:
                while records.exists(self._store.db, job):
                    is_over = job not in self._jobs.runners
                    if due := await source.after(position):
                        position = await self._run_or_skip(record, hook, source, position, due)
                        await self._save(job, hook, position)
                    elif not await bell.wait(0 if is_over else math.inf):
                        break
        finally:
            self._following.remove((job, hook.key))
            self._feed.publish(EnvironmentReleased())

    async def _run_or_skip(
        self, record: Record, hook: Hook, source: OccasionSource, position: int, due: list[Occasion]
    ) -> int:
        """Run the hook for the first of its occasions, or for all that the rate limit holds up. Return the position."""
        name = side_name(record, hook.key)
        key = record.spec.workspace, name  # the limit and the guard also hold for the service's later jobs
        request = f"hook.{record.token}.{hook.key}.{due[0].position}"
        limit = self._limits[key]
        if run := records.made_by(self._store.db, request):  # the last supervisor died before it could note that
            return int(fact_of(records.get(self._store.db, run), "position"))
        is_held_up, guard, skip_reason = limit.wait_s > 0, self._guards[key], None
        due = due if hook.pattern or is_held_up else due[:1]
        if follows_own_restart(name, journal.events_after(self._store.db, record.id, 0), due):
            skip_reason = "it follows a restart that this hook asked for"
        elif not await limit.take():
            skip_reason = "it is over its rate limit, and runs for a later job"
        elif is_held_up:
            due = await source.after(position) or due
            if guard.is_loop(records.find(self._store.db, guard.last_run), due):
                skip_reason = "its own last run seems to be the cause"
        if skip_reason:
            await self._jobs.note(Skipped(record.id, hook.key, skip_reason))
        else:
            guard.last_run = await self._start(record.id, hook, request, due) or 0
        return due[-1].position

    async def _start(self, job: int, hook: Hook, request: str, due: list[Occasion]) -> int | None:
        """Start the hook's job and return its id. If that fails, put a warning on the service instead."""
        omitted = sum(each.omitted for each in due)
        facts = {**due[-1].facts, "count": len(due) + omitted, "omitted": omitted, "position": due[-1].position}
        try:
            if hook.pattern:
                stdin = "".join(f"{each.facts['line']}\n" for each in due)
            else:
                await self._jobs.store_resting([job])
                stdin = await self._store.read(partial(_last_lines, job=job, attempt=facts.get("attempt")))
            side = SideJob(hook.key, hook.command, hook.timeout, request, facts, stdin)
            return await self._jobs.in_turn(lambda: start_side_job(self._jobs, self._jobs.record(job), side))
        except (ProckeepError, OSError) as error:
            await self._jobs.note(Warned(job, f"its {hook.key} hook could not start: {error}"))
            return None

    async def _save(self, job: int, hook: Hook, position: int) -> None:
        await self._store.writer.commit_small(
            partial(occasions.save_position, job=job, hook=hook.key, position=position)
        )


def _last_lines(db: Database, job: int, attempt: object) -> str:
    """Give the end of the output since an attempt began. One that could not start has none."""
    if not isinstance(attempt, int):
        return ""
    return tail_text(Log.of(db, job), journal.start_of_attempt(db, job, attempt), _LAST_LINES)
