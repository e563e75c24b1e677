"""Whom a job runs for, and whether they are still there."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from prockeep.daemon.jobs.runner import Runner
from prockeep.daemon.jobs.transitions import Change
from prockeep.model.caller import Caller, ProcessId
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import Job, job_id
from prockeep.model.record import Origin, Record
from prockeep.model.results.briefing import Briefing
from prockeep.model.results.listings import Jobs
from prockeep.model.results.replies import OneJob
from prockeep.model.results.reports import Status
from prockeep.system import backend
from prockeep.system.process import PIDS

_KEPT_READERS = 20

T = TypeVar("T")


def is_running(process: ProcessId) -> bool:
    found = backend.process(process.pid)
    return found is not None and found.started == process.started


def _if_running(process: ProcessId | None) -> ProcessId | None:
    return process if process and is_running(process) else None


def origin_of(caller: Caller, tied_to: str | None = None, foreground: bool = False) -> Origin:
    """Describe a new job's origin. An agent that we cannot see, as in another PID namespace, counts as none."""
    agent = _if_running(caller.agent)
    return Origin([caller.reader] if caller.reader else [], foreground, agent, _tied_process(tied_to, agent, caller))


def _tied_process(tied_to: str | None, agent: ProcessId | None, caller: Caller) -> ProcessId | None:
    if tied_to is None:
        return None
    if tied_to == "client":
        if agent is None:
            raise bad_argument("tied_to is client, but no agent is known to make this call", "give a PID instead")
        return agent
    if found := backend.process(_pid_in_our_namespace(int(tied_to), caller)):
        return ProcessId(found.pid, found.started)
    raise ProckeepError("not_found", f"there is no process {tied_to} to tie the job to", "give the PID of a live one")


def _pid_in_our_namespace(pid: int, caller: Caller) -> int:
    context = caller.inherited and caller.inherited.context
    namespace = context.isolation.get(PIDS) if context else None
    return backend.outer_pid(pid, namespace) if namespace and namespace != backend.pid_namespace() else pid


def shared(old: Origin, new: Origin) -> Origin:
    """Add a caller that reuses or restarts a job. Its agent takes over, so that a job in use is not abandoned."""
    readers = [*old.readers, *(name for name in new.readers if name not in old.readers)][-_KEPT_READERS:]
    return Origin(readers, old.foreground, new.agent or _if_running(old.agent), _if_running(old.tied_to))


async def share(runner: Runner, new: Origin) -> None:
    """Record another caller in the origin of a job that it reuses."""

    def decide(record: Record) -> Change | None:
        origin = replace(shared(record.origin, new), tied_to=record.origin.tied_to)
        return Change(replace(record, origin=origin)) if origin != record.origin else None

    await runner.committer.change(decide, even_unsaved=True)


def has_folder(workspace: str) -> bool:
    """Tell whether a workspace still exists. One that cannot be looked at, as on a share that is down, is not gone."""
    try:
        os.stat(workspace)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def abandoned(records: Iterable[Record], workspace: str | None) -> list[Record]:
    """Pick a workspace's abandoned jobs, and those whose folder is gone, since nobody can stand in theirs."""
    folder_is_there, agent_is_there = cache(has_folder), cache(is_running)

    def has_lost_agent(record: Record) -> bool:
        is_in_scope = workspace in (None, record.spec.workspace) and not record.spec.service
        return is_in_scope and record.origin.agent is not None and not agent_is_there(record.origin.agent)

    return [each for each in records if not folder_is_there(each.spec.workspace) or has_lost_agent(each)]


def with_abandoned(answer: T, active: list[Record], workspace: str | None) -> T:
    if isinstance(answer, OneJob | Status):
        active, workspace = [each for each in active if job_id(each.id) == answer.job.id], None
    if not isinstance(answer, OneJob | Status | Jobs) or not (found := abandoned(active, workspace)):
        return answer
    ids = {job_id(each.id) for each in found}

    def marked(job: Job) -> Job:
        return replace(job, abandoned=job.id in ids)

    if not isinstance(answer, Jobs):
        return replace(answer, job=marked(answer.job))
    if isinstance(answer, Briefing):
        answer = replace(
            answer, services=[replace(each, job=each.job and marked(each.job)) for each in answer.services]
        )
    elsewhere = sum(workspace not in (None, each.spec.workspace) for each in found)
    return replace(answer, jobs=list(map(marked, answer.jobs)), abandoned_elsewhere=elsewhere)
