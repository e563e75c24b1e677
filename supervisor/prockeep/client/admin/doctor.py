"""Checking an installation, by trying each thing that it needs.

A check imports what it needs of the dependencies itself, so that a broken one is a finding.
"""

import os
import shutil
import sqlite3
import sys
from collections.abc import Callable
from typing import NamedTuple

from prockeep import __version__
from prockeep.client.session import Session
from prockeep.config.settings import load_settings
from prockeep.model import requests
from prockeep.model.caller import ENDS_WITH_SANDBOX, FOR_A_LASTING_JOB
from prockeep.model.errors import ProckeepError
from prockeep.model.results.admin import Checkup, Daemon, Finding, FleetStatus
from prockeep.model.results.listings import Jobs, Removed
from prockeep.model.results.replies import Reply
from prockeep.model.units import format_size, format_time
from prockeep.present.phrases import ago
from prockeep.system import backend, cgroups
from prockeep.system.procfs import is_imitation

_OLDEST_SQLITE = (3, 35)  # RETURNING
_LOW_DISK_BYTES = 100 << 20
_TRIAL_S = 10
_SEARCHED_JOBS = 200


class _Caveat(NamedTuple):
    """A check that passes, with something that the user should know."""

    detail: str
    hint: str


def examine(session: Session) -> Checkup:
    session.check_is_here("doctor")
    checks: dict[str, Callable[[Session], str | _Caveat]] = {
        "versions": _versions,
        "system": _system,
        "settings": _settings,
        "sandbox": _sandbox,
        "supervisor": _supervisor,
        "context": _context,
        "cgroup": _cgroup,
        "disk": _disk,
        "database": _database,
        "backups": _backups,
        "masking": _masking,
        "jobs": _job,
        "terminals": _terminal,
        "services": _services,
        "hooks": _hooks,
        "fleet": _fleet,
    }
    findings = []
    for name, check in checks.items():
        try:
            found = check(session)
            findings.append(Finding(name, True, *found) if isinstance(found, _Caveat) else Finding(name, True, found))
        except ProckeepError as error:
            findings.append(Finding(name, False, error.message, error.hint))
            if error.code == "sandboxed":
                break  # every later check would only fail the same way
        except OSError as error:
            findings.append(Finding(name, False, str(error), "mend the findings above first"))
        except Exception as error:  # a check-up is for installations that are broken in ways that nobody foresaw
            hint = "install prockeep again; if that does not help, this is a bug to report"
            findings.append(Finding(name, False, f"{type(error).__name__}: {error}", hint))
    return Checkup(all(finding.ok for finding in findings), findings)


def _versions(session: Session) -> str:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ProckeepError("too_old", f"SQLite {sqlite3.sqlite_version} is too old", "use a Python with 3.35 or later")
    return f"prockeep {__version__}, Python {sys.version.split()[0]}, SQLite {sqlite3.sqlite_version}"


def _system(session: Session) -> str | _Caveat:
    detail, lacks = f"the {backend.NAME} back end", backend.LACKS
    if is_imitation():
        detail += ", since /proc here is that of gVisor or the like"
        lacks += ("Ctrl-C on a terminal may send no signal, so use `prockeep signal`", "no git state is recorded")
    return _Caveat(detail, "; ".join(lacks)) if lacks else detail


def _settings(session: Session) -> str:
    path, caps = session.home.settings, load_settings(session.home.settings).retention
    try:
        session.call(requests.DaemonStart({}), Daemon)  # only the supervisor knows the tables of all features
    except ProckeepError as error:
        if error.code == "bad_config":
            raise
    source = path if os.path.exists(path) else f"defaults (there is no {path})"
    return f"{source}; history is capped at {format_size(caps.max_total_size)}"


def _sandbox(session: Session) -> str:
    """Check for a sandbox by trying a job, since only that shows all that one denies."""
    try:
        _trial(session, command="exit")
    except ProckeepError as error:
        if error.code == "sandboxed":
            raise
    context = session.inherited().context
    if context and context.sandbox:
        raise ProckeepError("short_lived", f"a job {ENDS_WITH_SANDBOX} ({context.sandbox})", FOR_A_LASTING_JOB)
    return "nothing here keeps a job from starting, or from outliving this command"


def _context(session: Session) -> str:
    context = session.inherited().context
    own = f", including its own {', '.join(context.confinements)}" if context and context.confinements else ""
    niceness = os.getpriority(os.PRIO_PROCESS, 0)
    return f"jobs get this caller's limits and niceness ({niceness}), and run where it is{own}"


def _cgroup(session: Session) -> str | _Caveat:
    cgroup = backend.cgroup(session.call(requests.DaemonStart({}), Daemon).pid or 0)
    if cgroup is None:
        return "none can be seen here"
    if cgroups.is_ours(cgroup):
        return f"jobs have their own, {cgroup}"
    detail = (
        f"jobs of all workspaces share {cgroup} with the supervisor's first caller, and die if that cgroup is killed"
    )
    if cgroups.outlasts_a_scope(cgroup):
        hint = "run `loginctl enable-linger`, and a scope of `systemd-run --user` will outlast logout"
    elif cgroups.in_own_scope(["true"], dict(os.environ)):
        hint = "after `prockeep daemon stop`, new jobs get a scope of their own from `systemd-run`"
    else:
        hint = "`systemd-run --user` does not work here: run `prockeep daemon start` from a place that lasts"
    return _Caveat(detail, hint)


def _supervisor(session: Session) -> str:
    daemon = session.call(requests.DaemonStart({}), Daemon)
    return f"PID {daemon.pid}, version {daemon.version}, {daemon.live_jobs} live jobs, home {daemon.home}"


def _disk(session: Session) -> str:
    free = shutil.disk_usage(session.home.path).free
    if free < _LOW_DISK_BYTES:
        raise ProckeepError("storage_full", f"only {format_size(free)} is free", "free some, or lower max_total_size")
    return f"{format_size(free)} free"


def _database(session: Session) -> str:
    from prockeep.maintenance.repair import is_sound

    if not os.path.exists(session.home.database):
        return "none yet"
    if not is_sound(session.home.database, session.progress):
        raise ProckeepError("corrupt_database", f"{session.home.database} is damaged", "run `prockeep repair`")
    return f"sound, {format_size(session.home.database_bytes())}"


def _backups(session: Session) -> str | _Caveat:
    from prockeep.maintenance.backups import Backup, backups_in

    def described(backup: Backup) -> str:
        end = f"expires on {format_time(backup.expires_at)[:10]}" if backup.expires_at else "never expires"
        return f"{backup.path} ({format_size(backup.size)}, {end})"

    found = backups_in(session.home, load_settings(session.home.settings).retention.max_age)
    hint = "these keep what has been removed since, secrets too; delete any that you do not need"
    return _Caveat(", ".join(map(described, found)), hint) if found else "none"


def _masking(session: Session) -> str | _Caveat:
    if load_settings(session.home.settings).mask:
        return "on for each new attempt, unless its job turns it off"
    hint = f"delete `mask = false` under [secrets] in {session.home.settings}, unless you mean it"
    return _Caveat("off, so secrets are stored and shown to models", hint)


def _trial(session: Session, **options: object) -> Reply:
    """Run a trial job, remove it, and return its reply."""
    reply = session.call(requests.Start({"cwd": "/", "max_wait": _TRIAL_S, **options}), Reply)
    session.call(requests.Remove({"job": reply.job.id, "force": True}), Removed)
    return reply


def _job(session: Session) -> str:
    reply = _trial(session, command="echo it works", until="it works")
    if reply.reason != "matched":
        raise ProckeepError("failed", f"a trial job is {reply.job.state}: {reply.job.error}", f"see {session.home.log}")
    return "a trial job ran, and its output came back"


def _terminal(session: Session) -> str:
    from prockeep.terminal.factory import new_emulator

    reply = _trial(session, command="read -r line", pty=True, until_input=True)
    if reply.reason not in ("input", "quiet"):
        problem = reply.job.error or "it was not seen to wait for input"
        raise ProckeepError("failed", f"a trial terminal job is {reply.job.state}: {problem}", "check /dev/pts")
    detection = "waits for input are seen" if reply.reason == "input" else "waits for input are guessed from quiet"
    return f"emulator {type(new_emulator(1, 1)).__name__}; {detection}"


def _hooks(session: Session) -> str | _Caveat:
    from prockeep.client.setup import checking

    if not (clients := checking.working_hooks(session.workspace, session.home)):
        return "no agent's shell has any here; `prockeep setup CLIENT --shell` adds them"
    jobs = session.call(requests.History({"limit": _SEARCHED_JOBS}), Jobs).jobs
    detail = f"those of {', '.join(clients)} answer"
    if not (last := next((job for job in jobs if job.recorded), None)):
        return _Caveat(
            f"{detail}, but no command has been recorded lately", "restart the client, and trust its hooks if it asks"
        )
    detail += f", and last recorded {last.id}, {ago(last.ended_at)} ago"
    failure = checking.recent_failure(session.home)
    return _Caveat(detail, f"{failure}, so a command may be missing") if failure else detail


def _fleet(session: Session) -> str:
    try:
        sinks = session.call(requests.FleetStatusRequest({}), FleetStatus).sinks
    except ProckeepError as error:
        if error.code == "fleet_off":
            return "off"
        raise
    if failing := next((each for each in sinks if each.state in ("retrying", "refused")), None):
        raise ProckeepError("not_delivered", f"{failing.name}: {failing.last_error}", "see `prockeep fleet status`")
    return ", ".join(f"{each.name} {each.state}" for each in sinks)


def _services(session: Session) -> str:
    from prockeep.services.definitions import find_services_file, load_services

    path = find_services_file(session.workspace)
    return f"{path}: {', '.join(load_services(path, os.environ))}" if path else f"none in {session.workspace}"
