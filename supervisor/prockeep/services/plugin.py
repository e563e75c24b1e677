"""Plugging services into the supervisor."""

from functools import partial

from prockeep.daemon.core import Core
from prockeep.findings.verdicts.recording import Recorder
from prockeep.model import requests
from prockeep.services.addresses import Addresses
from prockeep.services.briefing import BriefingOperation
from prockeep.services.down import DownOperation
from prockeep.services.hooks.task import HooksTask
from prockeep.services.kept_files import KeptFilesTask
from prockeep.services.pending_up import PendingUps
from prockeep.services.plans import Planner, with_mask_of_file
from prockeep.services.ports import Ports
from prockeep.services.probes import Probes, recheck
from prockeep.services.schedules.registry import Schedules
from prockeep.services.schedules.task import SchedulingTask
from prockeep.services.starter import ServiceStarter
from prockeep.services.up import ResumeOperation, UpOperation
from prockeep.services.watching.task import WatchingTask


def install(core: Core) -> None:
    jobs, store, feed, tasks = core.jobs, core.store, core.feed, core.tasks
    schedules, pending = Schedules(core.home, core.lifetime.owns_home, feed), PendingUps(core.home, store, tasks)
    ports = Ports(jobs, store, [pending.workspaces, schedules.workspaces])
    addresses = Addresses(jobs, feed, tasks)
    starter = ServiceStarter(jobs, store, addresses, ports, schedules, feed, tasks)
    up = UpOperation(jobs, store, Planner(jobs, core.settings, ports), starter, pending, schedules, feed)
    hooks, watching = HooksTask(jobs, store, feed, tasks), WatchingTask(jobs, store, feed, tasks)
    Probes(jobs, store, addresses, feed, tasks)

    core.operations[requests.Up] = up
    core.operations[requests.Down] = DownOperation(jobs, store, pending, schedules, feed, tasks)
    core.operations[requests.Resume] = ResumeOperation(jobs, store, up, schedules, tasks)
    core.operations[requests.BriefingQuery] = BriefingOperation(jobs, store, addresses, schedules, core.part(Recorder))
    core.after_recovery.append(up.finish_interrupted)
    core.background += [SchedulingTask(schedules, jobs, store), addresses, hooks, watching]
    core.background.append(KeptFilesTask(core.files, jobs.keepers, [hooks.needs, watching.needs], feed))  # after those

    core.extensions.planned_jobs += [pending.planned, schedules.planned]
    core.extensions.rechecks.append(partial(recheck, jobs, addresses))
    core.extensions.launch_edits.append(ports.filled_in)
    core.extensions.restart_checks.append(ports.check_restart)
    core.extensions.restart_edits.append(partial(with_mask_of_file, core.settings))
