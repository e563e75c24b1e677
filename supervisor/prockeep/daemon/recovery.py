"""Taking up the jobs that earlier supervisors left."""

import asyncio
import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from prockeep.daemon.jobs import transitions
from prockeep.daemon.jobs.files import JobFile, JobFiles
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.handle import has_live_keeper
from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.lifetime import BOOT_ID
from prockeep.model.record import Record
from prockeep.store.jobs import records
from prockeep.system import backend
from prockeep.system.process import PIDS

_FIRST_LOOK_S = 3.0  # so that the first answers know what has ended meanwhile, unless much output waits

log = logging.getLogger("prockeep")


async def recover(jobs: JobTable, files: JobFiles, store: Store) -> None:
    """Bring the database and the files in `live/` into agreement, and start a runner for each active job."""
    on_disk = files.survey()
    files.remove_drafts()
    files.last_id = max(files.last_id, records.last_id(store.db), *on_disk)
    active = {record.id: record for record in records.active(store.db)}
    for job, attempts in on_disk.items():
        known = active.get(job) or records.find(store.db, job)
        if known and known.attempt + known.awaits_attempt < max(attempts, default=0) and files.exists(job):
            active[job] = await _catch_up(store, known, max(attempts))
        elif not known and (file := files.read(job)):
            active[job] = await _restore(store, file, attempts)
        if known and job not in active:
            files.retire(known)
        _tidy(files, job, attempts, active.get(job))
    others = [each for each in active.values() if each.boot_id != BOOT_ID]
    of_this_boot = {each.boot_id for each in others if has_live_keeper(files.folder(each.id, each.attempt))}
    for record in others:
        active[record.id] = _with_our_boot_id(record, files, jobs.keepers, record.boot_id in of_this_boot)
    for _, record in sorted(active.items()):
        jobs.recover(record)
    with suppress(TimeoutError):
        async with asyncio.timeout(_FIRST_LOOK_S):
            for job in sorted(active):
                await jobs.up_to_date(job)


def _with_our_boot_id(record: Record, files: JobFiles, keepers: KeeperSources, is_this_boot: bool) -> Record:
    """Give a record our boot id and PIDs, if its own differs for another reason than a reboot.

    A supervisor in a sandbox may have written it. Otherwise a live keeper of the same id shows that it `is_this_boot`.
    """
    file = files.read(record.id)
    context = file.inherited.context if file else None
    if not (file and context and PIDS in keepers.out_of_reach(context)):
        return replace(record, boot_id=BOOT_ID) if is_this_boot and record.awaits_attempt else record
    if not keepers.is_serving(file.inherited.fork_server):  # its sandbox has ended
        return record
    outer_pid = partial(backend.outer_pid, namespace=context.isolation[PIDS])
    agent, tied_to = (
        each and each._replace(pid=outer_pid(each.pid)) for each in (record.origin.agent, record.origin.tied_to)
    )
    origin = replace(record.origin, agent=agent, tied_to=tied_to)
    return replace(record, boot_id=BOOT_ID, pid=record.pid and (outer_pid(record.pid) or record.pid), origin=origin)


async def _restore(store: Store, file: JobFile, attempts: list[int]) -> Record:
    """Record a job from its own file. The database was replaced, or a crash came just before the commit."""
    made = file.record
    record = Record(made.id, made.spec, made.token, made.boot_id, made.created_at, origin=made.origin)
    record = replace(record, attempt=max(attempts, default=1) - 1)
    log.info("j%d is restored from its own file", record.id)
    await store.writer.commit(partial(records.add, record=record, request=file.request))
    return record


async def _catch_up(store: Store, record: Record, attempt: int) -> Record:
    """Move a record up to the attempt that is on disk. The database has lost its last commits, with its WAL."""
    record = transitions.skipped_to(record, attempt)
    log.warning("j%d has reached attempt %d, of which the database knew nothing", record.id, attempt)
    await store.writer.commit(partial(records.save, record=record))
    return record


def _tidy(files: JobFiles, job: int, attempts: list[int], record: Record | None) -> None:
    """Remove the files that a commit made needless just before a crash."""
    first_needed = record.attempt + record.awaits_attempt if record else math.inf
    for attempt in attempts:
        if attempt < first_needed:
            files.remove_folder(job, attempt)
    if not record:
        files.remove(job)
