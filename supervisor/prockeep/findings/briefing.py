"""The briefing: how a workspace stands, for someone who has been away."""

import json
import math
import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice
from typing import NamedTuple

from sqlalchemy import case, func, or_, select

from prockeep.findings import content
from prockeep.findings.baselines import git_state
from prockeep.findings.postmortem import error_line
from prockeep.findings.verdicts import history, runs, verdict
from prockeep.findings.verdicts.selection import selection_of_command
from prockeep.model import requests
from prockeep.model.jobs import State, number_of
from prockeep.model.record import Record
from prockeep.model.results.briefing import Briefing, Failure, ServiceState
from prockeep.model.results.listings import Jobs
from prockeep.model.units import format_time
from prockeep.present.live import quotation
from prockeep.store.db.statements import Database, Statement, constant, given, given_list, storable
from prockeep.store.db.tables import IS_NOTABLE, jobs
from prockeep.store.jobs import export_time, facts, journal, listings, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.reads import tail_text
from prockeep.system import git
from prockeep.text.printable import command_text

_REACH = 5000  # jobs
_OLDER_REACH = 500
_SPARE_FAILURES = 20  # these are examined beyond the listed ones, since some turn out to be fixed
_REPORTS_WITH_EXIT_0 = 50
_LISTED_FILES = 5
_GIT_LIMIT_S = 1.0
_TEST_WORDS = ("test", "jest")
_RUNS_TESTS = re.compile("|".join(_TEST_WORDS))
_QUITS = re.compile(r"\bBdbQuit$|Quitting debugger", re.MULTILINE)
_QUIT_LINES = 3

_COMMAND = func.json_extract(jobs.c.spec, "$.command", "$.cwd").label("command")
_COLUMNS = (
    jobs.c.id,
    jobs.c.workspace,
    jobs.c.name,
    jobs.c.state,
    jobs.c.exit_code,
    jobs.c.failed,
    jobs.c.ended_at,
    _COMMAND,
)
_IS_SERVICE = func.json_extract(jobs.c.spec, "$.service").is_not(None).label("is_service")
_IS_RUN = func.json_extract(jobs.c.origin, "$.foreground").label("is_run")
_SURVEYED = select(*_COLUMNS, jobs.c.command_key, _IS_SERVICE, _IS_RUN)

_OLDEST = records.ScopedStatement(select(jobs.c.id).order_by(jobs.c.id.desc()).limit(1).offset(given("skipped")))
_NOTABLE = records.ScopedStatement(_SURVEYED.where(jobs.c.id >= given("oldest"), IS_NOTABLE))
_COMMAND_TEXT, _WORDS = func.json_extract(jobs.c.spec, "$.command"), given_list("words").subquery()
MENTIONS_TESTS = or_(*(func.instr(_COMMAND_TEXT, each) > 0 for each in _TEST_WORDS))
_MENTIONS_WORDS = select(_WORDS).where(func.instr(_COMMAND_TEXT, _WORDS.c.value) > 0).exists()
_MAY_FIX = jobs.c.command_key.in_(given_list("keys")) | MENTIONS_TESTS | _MENTIONS_WORDS
_LAST_PASSES = select(func.max(jobs.c.id)).where(
    jobs.c.id >= given("oldest"), constant(0) == IS_NOTABLE, _MAY_FIX, jobs.c.id.not_in(given_list("hidden"))
)
_LAST_PASS_OF_EACH = records.ScopedStatement(_LAST_PASSES.group_by(jobs.c.command_key, jobs.c.workspace))
_THESE = Statement(_SURVEYED.where(jobs.c.id.in_(given_list("ids"))))
_IS_OLDER = jobs.c.id + 0 < given("oldest")  # the sum keeps SQLite from walking through all older jobs
_OLDER_ENDED_SINCE = records.ScopedStatement(
    _SURVEYED.where(_IS_OLDER, jobs.c.ended_at >= given("since")).order_by(jobs.c.ended_at.desc()).limit(_OLDER_REACH)
)
_OLDER_LIVE = Statement(_SURVEYED.where(_IS_OLDER, records.IS_ACTIVE, jobs.c.ended_at.is_(None)))
_ROUTINE_FACTS = (jobs.c.id, jobs.c.failed, jobs.c.exit_code, jobs.c.command_key, jobs.c.has_run_tests)
_LAST_ENDED = records.ScopedStatement(
    select(
        *_ROUTINE_FACTS, records.IS_RECORDED.label("is_recorded"), case((jobs.c.failed == 1, _COMMAND)).label("command")
    )
    .where(jobs.c.ended_at.is_not(None), jobs.c.active + 0 == 0)
    .order_by(jobs.c.ended_at.desc())
    .limit(_REACH)
)


class _Survey(NamedTuple):
    services: dict[tuple[str, str], int]  # the newest job of each, by workspace and name
    unfixed: Counter[int]  # the newest failure of each command, with the number of its failures
    counts: Counter[str]


def briefing(
    db: Database, request: requests.BriefingQuery, workspace: str | None, declared: Sequence[str] | None = None
) -> Briefing:
    """Sum up a workspace. Without its `declared` services, those are the ones that have run."""
    listed, found = _listed_jobs(db, request, workspace), _survey(db, workspace, request.failures > 0)
    newest = {name: _job_of_service(db, workspace or "", name, found) for name in declared or ()}
    services = [
        _service(db, name, job) if job else service_without_job(workspace or "", name) for name, job in newest.items()
    ]
    for (_, name), job in reversed(found.services.items()):
        if declared is None or (name not in declared and records.get(db, job).active):
            services.append(_service(db, name, job))
    failed = [job for job in found.unfixed if job not in newest.values()]
    unfixed = _still_real(db, failed, request.failures + _SPARE_FAILURES, found, workspace)
    active = (records.get(db, number_of(job)) for job in listed.jobs if job.live or job.leftovers)
    exported_at = export_time.load(db)
    state_now = cache(lambda root: None if exported_at else git.read(root, os.environ, time.time(), _GIT_LIMIT_S))
    failures = [_failure(db, job, found.unfixed[job], state_now) for job in unfixed[: request.failures]]
    return Briefing(
        listed.jobs,
        elsewhere=listed.elsewhere,
        services=services,
        failures=failures,
        omitted_failures=len(unfixed) - len(failures),
        counts={name: found.counts[name] for name in ("passed", "fixed", "stopped", "harmless", "older")}
        | ({"unknown": unknown} if (unknown := found.counts["unknown"]) else {}),
        open_errors=[errors for record in active if (errors := facts.open_errors(db, record))],
        exported_at=format_time(exported_at) if exported_at else None,
    )


def _listed_jobs(db: Database, request: requests.BriefingQuery, workspace: str | None) -> Jobs:
    if request.routine or request.all:
        return listings.ps(db, request, workspace)
    active = listings.ps(db, requests.Ps({}), workspace)
    recent = (records.show(db, job) for job in islice(_notable_ended(db, workspace), request.recent))
    return replace(active, jobs=sorted([*active.jobs, *recent], key=number_of))


def _notable_ended(db: Database, workspace: str | None) -> Iterator[int]:
    """Name the jobs that ended last. A recorded one counts only if it runs tests, or if its command has failed."""
    rows, is_harmless = _LAST_ENDED.rows(db, workspace), cache(_is_harmless)
    failing = {
        row["command_key"] for row in rows if row["failed"] and not is_harmless(row["command"], row["exit_code"])
    }
    return (
        row["id"] for row in rows if not row["is_recorded"] or row["has_run_tests"] or row["command_key"] in failing
    )


def _still_real(db: Database, failed: list[int], examined: int, found: _Survey, workspace: str | None) -> list[int]:
    """Take out of the newest failures those that were a debugger's end, or whose tests have passed since."""
    ended = [run for job in failed[:examined] if (run := verdict.last_run(db, records.get(db, job)))]
    put_right = history.put_right(db, ended, workspace)
    gone = {run.id.job: "fixed" for run in put_right}
    gone |= {run.id.job: "harmless" for run in ended if _QUITS.search(tail_text(run.log, run.bounds[0], _QUIT_LINES))}
    for job, count in gone.items():
        found.counts[count] += found.unfixed[job]
    return [job for job in failed if job not in gone]


def _failure(db: Database, job: int, times: int, state_now: Callable[[str], git.Reading | None]) -> Failure:
    """Describe a failure, with the files that have been edited since it ended."""
    record, edited = records.get(db, job), list[str]()
    then = git_state(db, AttemptId(job, record.attempt))
    if then and (now := state_now(then.root)) and (changes := git.changes(then, now.state)):
        edited = [path for path in changes.files if _written_at(f"{then.root}/{path}") > (record.ended_at or 0)]
    return Failure(
        **vars(records.show(db, job)),
        times=times,
        error_line=error_line(db, record),
        edited_since=edited[:_LISTED_FILES],
        edited_count=len(edited),
    )


def _written_at(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return math.inf


def _survey(db: Database, workspace: str | None, with_failures: bool) -> _Survey:
    """Go back through the jobs. A failure is fixed by a later run of its name or its command that passed."""
    total, found = listings.totals_of(db, workspace).jobs, _Survey({}, Counter(), Counter())
    oldest = _OLDEST.rows(db, workspace, skipped=_REACH - 1)[0][0] if total > _REACH else 0
    older, rows = _live_beside(db, workspace, oldest) if oldest else [], _NOTABLE.rows(db, workspace, oldest=oldest)
    hidden = _hidden_failures(db, workspace, oldest) if with_failures else {}
    if with_failures:
        rows += _THESE.rows(db, ids=json.dumps(list(hidden.keys() - {row["id"] for row in rows})))
        failures = [row for row in rows + older if row["failed"] or row["id"] in hidden]
        rows += _possible_fixes(db, workspace, oldest, failures, hidden)
        found.counts.update(passed=min(total, _REACH) - len(rows), older=max(0, total - _REACH) - len(older))
    else:
        older, rows = [], [row for row in rows + older if row["is_service"]]
        found.counts.update(older=total - len(rows))
    fixed: set[tuple[str, ...]] = set()
    latest: dict[tuple[str, ...], int] = {}
    as_typed, is_harmless, picks_tests = cache(_as_typed), cache(_is_harmless), cache(_picks_tests)
    tools_of, hiding_tools = cache(_tools_of), set(hidden.values())
    for row in sorted(rows + older, key=lambda row: -row["id"]):
        command, name = (row["workspace"], *as_typed(row["command"])), (row["workspace"], row["name"])
        is_related = row["id"] in hidden or any(each in row["command"] for each in hiding_tools)
        tools = (row["workspace"], "tools", *tools_of(row["command"])) if is_related else command
        command = tools if row["id"] in hidden else command  # `| tail -5` and `| tail -20` show the same failure
        # Two names stay apart though their command is the same, as in a matrix of tests.
        identity = name if row["name"] else command
        if row["is_service"]:
            found.services.setdefault(name, row["id"])
        elif row["state"] == State.EXITED and row["exit_code"] is None:
            found.counts["unknown"] += 1
        elif not (row["failed"] or row["id"] in hidden):
            has_passed = row["state"] == State.EXITED
            if row["ended_at"] is not None:
                found.counts["passed" if has_passed else "stopped"] += 1
            if has_passed or not row["is_run"]:  # a server only has to be started again
                for each in (command, tools):
                    if not row["name"]:
                        fixed.add(each)
                    else:  # a run with a filter says nothing of the other tests under its name
                        fixed.update(((*each, "named"), (*name, *each) if picks_tests(row["command"]) else name))
        elif row["ended_at"] is None:
            continue
        elif fixed.intersection((command, name if row["name"] else (*command, "named"), (*name, *command))):
            found.counts["fixed"] += 1
        elif row["failed"] and not row["name"] and is_harmless(row["command"], row["exit_code"]):
            found.counts["harmless"] += 1
        else:
            found.unfixed[latest.setdefault(identity, row["id"])] += 1
    return found


def _hidden_failures(db: Database, workspace: str | None, oldest: int) -> dict[int, str]:
    """Find the latest jobs whose exit code hides a failure, each with the name of its first tool."""
    latest = runs.read_with_exit_0(db, workspace, _REPORTS_WITH_EXIT_0, oldest)
    return {run.id.job: run.selection.words[0] for run in latest if run.hides_failure}


def _possible_fixes(
    db: Database, workspace: str | None, oldest: int, failures: list[sqlite3.Row], hidden: dict[int, str]
) -> list[sqlite3.Row]:
    """Among the many jobs that have passed without a name, find the last of each command that may fix a failure."""
    if not failures:
        return []
    oldest, keys = max(oldest, min(row["id"] for row in failures)), [row["command_key"] for row in failures]
    wanted = {"keys": json.dumps(keys), "words": json.dumps(list(set(hidden.values())))}
    passes = _LAST_PASS_OF_EACH.rows(db, workspace, oldest=oldest, hidden=json.dumps(list(hidden)), **wanted)
    return _THESE.rows(db, ids=json.dumps([row[0] for row in passes]))


def _live_beside(db: Database, workspace: str | None, oldest: int) -> list[sqlite3.Row]:
    """List the jobs before one that were live beside it or later, as a server is."""
    live = [row for row in _OLDER_LIVE.rows(db, oldest=oldest) if storable(workspace) in (None, row["workspace"])]
    return live + _OLDER_ENDED_SINCE.rows(db, workspace, oldest=oldest, since=records.get(db, oldest).created_at)


def _as_typed(stored: str) -> tuple[str, ...]:
    """Give a command's directory and words. Those are the same in a shell string, and whatever it is told to print."""
    command, cwd = json.loads(stored)
    text = command_text(command)
    if not _RUNS_TESTS.search(text):  # most commands, which are then not taken apart
        return cwd, text
    selection = selection_of_command(tuple(command), cwd)
    return _tools_of(stored) if selection.has_own_status and not selection.has_pipe else (cwd, text)


def _tools_of(stored: str) -> tuple[str, ...]:
    """Give what a command runs and where, apart from the filters through which it pipes the output."""
    command, cwd = json.loads(stored)
    selection = selection_of_command(tuple(command), cwd)
    return selection.directory, *selection.variables, *selection.words


def _picks_tests(stored: str) -> bool:
    command, cwd = json.loads(stored)
    return bool(_RUNS_TESTS.search(command_text(command))) and selection_of_command(tuple(command), cwd).has_filter


def _is_harmless(stored: str, exit_code: int | None) -> bool:
    return content.is_harmless(json.loads(stored)[0], exit_code)


def _job_of_service(db: Database, workspace: str, name: str, found: _Survey) -> int | None:
    """Find a service's newest job. One that was started by hand under the same name is not the service."""
    job = records.newest_named(db, name, workspace)
    return job if job and records.get(db, job).spec.service else found.services.get((workspace, name))


def service_without_job(workspace: str, name: str) -> ServiceState:
    return ServiceState(name, "down", None, 0, None, workspace=workspace)


def _service(db: Database, name: str, job: int) -> ServiceState:
    record = records.get(db, job)
    is_broken = record.failed or (record.state is State.RUNNING and record.is_not_ready)
    line = error_line(db, record) if is_broken else None
    if found := facts.open_errors(db, record):
        line = quotation(found.errors[-1])
    shown, is_overdue = records.show(db, job), _is_overdue(db, record)
    return ServiceState(
        name, shown.state, shown.url, record.crashes, shown, line, workspace=shown.workspace, is_overdue=is_overdue
    )


def _is_overdue(db: Database, record: Record) -> bool:
    if not (record.is_up and record.is_not_ready):
        return False
    began = datetime.fromisoformat(journal.last_attempts(db, record.id, 1)[0].started_at).timestamp()
    waited_s = (export_time.load(db) or time.time()) - began
    return record.has_closed_port or bool(record.readiness and waited_s >= record.readiness.timeout)
