"""The table of active jobs. It owns their runners, and has the calls that change them take turns."""

import asyncio
import math
import os
import resource
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import TypeVar

from prockeep.daemon.call import Call
from prockeep.daemon.extensions import Extensions, PlannedJob
from prockeep.daemon.jobs.admission import Admission, Hold
from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.events import JobDismissed, JobFinished, OutputAwaited
from prockeep.daemon.jobs.files import JobFile, JobFiles
from prockeep.daemon.jobs.launcher import Launcher
from prockeep.daemon.jobs.runner import Committer, Decide, Runner
from prockeep.daemon.jobs.transitions import Change
from prockeep.daemon.jobs.waiters import Waiters
from prockeep.daemon.keepers.secrets import UnmaskedPattern, masking_finder
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.daemon.runtime.tasks import Tasks
from prockeep.model import limits
from prockeep.model.caller import Inherited
from prockeep.model.cursors import Place
from prockeep.model.errors import ProckeepError
from prockeep.model.events import LifecycleEvent, Queued
from prockeep.model.jobs import Job, State, job_id
from prockeep.model.lifecycle import Wanted
from prockeep.model.record import Origin, Record, Spec
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal, records
from prockeep.terminal.factory import emulator_class
from prockeep.text.patterns import Pattern, compile_pattern

T = TypeVar("T")

_SPAWN_OVERTIME_S = 3.0  # a call with no time left still waits for its job's PID
_OTHER_DESCRIPTORS = 200  # for the database and for clients; each live job takes one more
CATCH_UP_S = 1.0  # a frozen keeper or a stalled job must not keep a query from being answered
_REMEMBERED_ENVIRONMENTS = 200
_RECORD_BYTES = 64 << 10


class JobTable:
    """The active jobs, each with its runner. Operations find, create and change jobs through it."""

    def __init__(
        self,
        store: Store,
        files: JobFiles,
        launcher: Launcher,
        admission: Admission,
        waiters: Waiters,
        feed: EventFeed,
        tasks: Tasks,
        extensions: Extensions,
    ) -> None:
        self.extensions = extensions
        self.waiters = waiters
        self.keepers = launcher.keepers
        self.labels = launcher.labels
        self._store = store
        self._files = files
        self._launcher = launcher
        self._admission = admission
        self._feed = feed
        self._tasks = tasks
        self._runners: dict[int, Runner] = {}
        self._unmasked = deque[tuple[int, dict[str, str]]](maxlen=_REMEMBERED_ENVIRONMENTS)
        self._turn = asyncio.Lock()
        feed.subscribe(OutputAwaited, self._hurry)

    @property
    def runners(self) -> Mapping[int, Runner]:
        return self._runners

    async def in_turn(self, change: Callable[[], Awaitable[T]]) -> T:
        """Look at jobs or names and change them, while no other call does. It goes through if the caller is cancelled.

        One turn serves all jobs, as one writer does. So `change` only records what is wanted, and waits for no process.
        """

        async def take_turn() -> T:
            async with self._turn:
                return await change()

        return await self._tasks.shielded(take_turn())

    def resolve(self, reference: str, workspace: str | None) -> int:
        return records.resolve(self._store.db, reference, workspace)

    def choose(self, call: Call, reference: str) -> int:
        """Find the job to act on or wait for. A repeat of the call gets the same one, whoever has the name by then."""
        job = self.resolve(call.choices.recall(reference), call.caller.workspace)
        call.choices.keep(reference, job_id(job))
        return job

    def choose_all(self, call: Call, references: Iterable[str]) -> list[int]:
        """Choose several jobs, each only once."""
        return list(dict.fromkeys(self.choose(call, reference) for reference in references))

    def planned(self, workspace: str | None) -> list[PlannedJob]:
        """List the jobs that features mean to start. None stands for every workspace."""
        return [job for plans in self.extensions.planned_jobs for job in plans(workspace)]

    def scheduled(self, workspace: str, name: str | None) -> PlannedJob | None:
        """Find the next of the runs that come at set times under a name."""
        return next((each for each in self.planned(workspace) if each.name == name and each.due_at), None)

    def place_of(self, call: Call, job: int) -> Place:
        """Say how far the call's reader has come in a job. A caller that is no reader is always at the start."""
        readers, reader = self.extensions.readers, call.caller.reader
        return readers.place(reader, job) if readers and reader else Place()

    def record(self, job: int) -> Record:
        runner = self._runners.get(job)
        return runner.record if runner else records.get(self._store.db, job)

    def show(self, job: int) -> Job:
        return records.show(self._store.db, job)

    def attempt(self, job: int) -> LiveAttempt | None:
        return runner.attempt if (runner := self._runners.get(job)) else None

    def inherited_of(self, job: int) -> Inherited | None:
        """Give what a job took from its caller, while it is active or its file is kept."""
        holder = self._runners.get(job) or self._files.read_kept(job)
        return holder.inherited if holder else None

    def pattern_for(self, job: int, regex: str) -> Pattern:
        """Compile a regex for a job's output, which it then sees as if nothing were masked."""
        finder = partial(masking_finder, self.record(job).spec, self.inherited_of(job))
        return UnmaskedPattern(compile_pattern(regex), partial(self.labels.of, job), finder)

    def unmasked_environments(self) -> dict[int, dict[str, str]]:
        """Give the environments of the jobs that need screening and have run under this supervisor."""
        live = (each for each in self._runners.values() if each.record.spec.needs_screening)
        return dict(self._unmasked) | {each.record.id: each.inherited.environment for each in live if each.inherited}

    def with_environment(self) -> list[Record]:
        """List the jobs of which `inherited_of` can tell."""
        ended = (records.find(self._store.db, job) for job in self._files.kept - self._runners.keys())
        return [*(each.record for each in self._runners.values()), *filter(None, ended)]

    def sandbox_note(self, job: int, subject: str) -> str | None:
        """Warn of a job that is active in a sandbox which will take it along."""
        runner = self._runners.get(job)
        context = runner.inherited.context if runner and runner.inherited and runner.record.active else None
        return context.sandbox_note(subject) if context else None

    def active_in(self, workspace: str | None) -> list[Record]:
        """List the jobs that are live or have leftovers. None stands for every workspace."""
        everywhere = (runner.record for runner in self._runners.values() if runner.record.active)
        return [record for record in everywhere if workspace in (None, record.spec.workspace)]

    def active_named(self, workspace: str, name: str) -> list[Record]:
        """List a workspace's active jobs of one name, including those that are giving it up."""
        return [record for record in self.active_in(workspace) if record.spec.name == name]

    def name_holder(self, spec: Spec) -> Record | None:
        """Find the live job that has a spec's name."""
        return next((each for each in self.active_in(spec.workspace) if each.live and each.name == spec.name), None)

    def predecessors(self, record: Record) -> list[Record]:
        """List the other jobs of a job's name that are being stopped. It starts only after they have gone."""
        namesakes = self.active_named(record.spec.workspace, record.spec.name) if record.spec.name else []
        return [each for each in namesakes if each.id != record.id and each.wanted is Wanted.STOP]

    async def until(self, job: int, holds: Callable[[Runner], object], seconds: float = math.inf) -> bool:
        """Wait until a job is over or meets a condition, and return whether that came in time."""

        def is_met() -> bool:
            if not (runner := self._runners.get(job)) or not runner.record.active or holds(runner):
                return True
            runner.check_progress()
            return False

        return await self.waiters.until(job, is_met, seconds)

    async def settled(self, job: int, deadline: Deadline) -> Runner | None:
        """Wait until a job is running, held or over, never between those. Return its runner unless it is over."""
        await self.until(job, lambda each: each.hold or each.attempt, deadline.allowance(_SPAWN_OVERTIME_S))
        return runner if (runner := self._runners.get(job)) and runner.record.active else None

    async def has_begun(self, job: int, attempt: int, deadline: Deadline) -> bool:
        """Wait until an attempt has begun or waits in a queue. False if older processes outlast the deadline."""

        def has_come(runner: Runner) -> bool:
            is_in_line = runner.hold is Hold.TURN and runner.record.state is State.QUEUED
            return is_in_line or runner.record.attempt >= attempt

        if not await self.until(job, has_come, deadline.allowance()):
            is_behind_others = (runner := self._runners[job]).attempt or self.predecessors(runner.record)
            if is_behind_others or not await self.until(job, has_come, deadline.allowance(_SPAWN_OVERTIME_S)):
                return False
        await self.settled(job, deadline)
        return True

    async def up_to_date(self, job: int) -> None:
        """Wait until a job is settled, and its record also shows any ending that its keeper has reported."""

        def is_current(runner: Runner) -> object:
            is_under_way = runner.record.state in (State.RUNNING, State.STOPPING)
            return runner.hold or (runner.attempt and not (is_under_way and runner.attempt.keeper.has_ended))

        await self.until(job, is_current)

    async def until_recorded(self, jobs: Iterable[int]) -> None:
        """Wait for those jobs whose end a caller has been told of early, so that no later call finds them running."""
        for job in [job for job in jobs if (attempt := self.attempt(job)) and attempt.is_end_reported]:
            with suppress(ProckeepError):
                await self.until(job, lambda each: not (each.attempt and each.attempt.is_end_reported))

    async def store_resting(self, jobs: Iterable[int]) -> None:
        """Store what these jobs have printed while nobody followed them."""
        await self.until_recorded(jobs := list(jobs))

        async def store(attempt: LiveAttempt) -> None:
            with suppress(ProckeepError):
                await Deadline(CATCH_UP_S).or_none(attempt.output.catch_up(), overtime=0)

        if resting := [attempt for job in jobs if (attempt := self.attempt(job)) and attempt.output.is_resting]:
            await asyncio.gather(*map(store, resting))

    async def catch_up(self, jobs: Iterable[int]) -> None:
        """Have the features take in what these jobs have printed by now."""
        chosen = list(jobs)
        for catch_up in self.extensions.catch_ups if chosen else ():
            await catch_up(chosen)

    async def create(self, spec: Spec, inherited: Inherited, origin: Origin, request: str) -> int:
        """Add a new job. Its file is written first, then its record, and only then is it spawned."""
        self._check_can_follow(spec)
        spec = self._launcher.with_masking(spec, inherited, attempt=1)
        record = Record(self._files.next_id(), spec, os.urandom(8).hex(), BOOT_ID, time.time(), origin=origin)
        after = list(map(job_id, spec.after)) or None
        queued = Queued(record.id, spec.queue, after) if spec.queue or after else None

        def add(db: Database) -> None:
            records.add(db, record, request)
            if queued:
                journal.add_event(db, queued)

        try:
            self._files.write(JobFile(record, inherited, request))
            await self._store.writer.commit_small(add, _RECORD_BYTES)
        except BaseException:
            self._files.remove(record.id)
            raise
        self._add(self._committer(record), inherited)
        if queued:
            self._feed.publish(queued)
        return record.id

    def next_id(self) -> int:
        return self._files.next_id()

    async def revive(self, job: int, inherited: Inherited, decide: Decide) -> None:
        """Add a job that has ended, after the change that queues it again."""
        committer = self._committer(records.get(self._store.db, job))
        self._check_can_follow(committer.record.spec)
        file = JobFile(committer.record, inherited)

        def with_file(record: Record) -> Change | None:
            """Recovery takes a file with no row for a lost job, so this one is written only once the row is held."""
            change = decide(record)
            return change and change.and_also(lambda _: self._files.write(file))

        try:
            await committer.change(with_file)
        except BaseException:
            self._files.remove(job)
            raise
        self._add(committer, inherited)

    def recover(self, record: Record) -> None:
        """Add a job that an earlier supervisor left."""
        file = self._files.read(record.id)
        self._add(self._committer(record), file.inherited if file else None).recover()

    def set_inherited(self, runner: Runner, inherited: Inherited) -> None:
        """Give a live job's later attempts another environment."""
        self._files.write(JobFile(runner.record, inherited))
        runner.inherited = inherited

    def lacks_files(self) -> bool:
        return self._files.lacks_any(job for job, runner in self._runners.items() if runner.inherited)

    def rewrite_files(self) -> None:
        for job, runner in self._runners.items():
            if runner.inherited and not self._files.exists(job):
                self._files.write(JobFile(runner.record, runner.inherited))

    async def request(self, runner: Runner, decide: Decide) -> bool:
        """Ask a runner to stop or restart its job. That goes through even if the caller is cancelled."""
        return await self._tasks.shielded(runner.request(decide))

    def dismiss(self, job: int) -> None:
        """Announce that a job is to stay down. One that has ended by itself has no runner to tell."""
        self._feed.publish(JobDismissed(job))

    async def note(self, event: LifecycleEvent) -> None:
        """Store and announce an event that changes no record."""

        def add(db: Database) -> None:
            if records.exists(db, event.job):
                journal.add_event(db, event)

        await self._store.writer.commit_small(add)
        self._feed.publish(event)

    def _hurry(self, event: OutputAwaited) -> None:
        for job in self._runners if event.job is None else [event.job]:
            if attempt := self.attempt(job):
                attempt.output.hurry()

    def _check_can_follow(self, spec: Spec) -> None:
        """Refuse a job that could be started, but not followed."""
        if spec.pty:
            emulator_class()
        most = min(limits.MAX_LIVE_JOBS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _OTHER_DESCRIPTORS)
        limits.check_size("the number of live jobs", len(self._runners) + 1, most, "stop some, or let them end")

    def _committer(self, record: Record) -> Committer:
        return Committer(record, self._store.writer, self._feed)

    def _add(self, committer: Committer, inherited: Inherited | None) -> Runner:
        runner = Runner(committer, inherited, self._launcher, self._admission, self._feed, self.predecessors)
        self._runners[runner.record.id] = runner
        runner.task = Context().run(self._tasks.spawn, self._run(runner))  # it is no part of the call
        return runner

    async def _run(self, runner: Runner) -> None:
        await runner.run()
        await asyncio.sleep(0)  # a caller that waits for the end is answered first
        job = runner.record.id
        del self._runners[job]
        self._files.retire(runner.record)
        self.labels.forget_old(self._runners)
        if runner.record.spec.needs_screening and runner.inherited:
            self._unmasked.append((job, runner.inherited.environment))
        self._feed.publish(JobFinished(job))
