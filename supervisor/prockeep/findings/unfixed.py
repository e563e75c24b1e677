"""Going back through a workspace's jobs, to find the failures that no later run has fixed."""

import json
import re
import sqlite3
from collections import Counter, defaultdict
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import func, or_, select, tuple_

from prockeep.findings import content
from prockeep.findings.verdicts import hidden, runs
from prockeep.findings.verdicts.selection import CommandScope, selection_of_command
from prockeep.model.jobs import State
from prockeep.store.db.statements import Database, Statement, constant, given, given_list, storable
from prockeep.store.db.tables import IS_HIDDEN_FAILURE, IS_NOTABLE, facts, jobs
from prockeep.store.jobs import listings, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.text.printable import command_text

REACH = 5000  # jobs
_OLDER_REACH = 500
_TEST_WORDS = ("test", "jest")
_RUNS_TESTS = re.compile("|".join(_TEST_WORDS))
_PLAIN_WORD = re.compile(r"[\w./-]+", re.ASCII)  # it reads the same in JSON, and in any quotes

COMMAND = func.json_extract(jobs.c.spec, "$.command", "$.cwd").label("command")
_SURVEYED = select(
    *(jobs.c[name] for name in ("id", "attempt", "workspace", "name", "state", "exit_code", "failed", "ended_at")),
    COMMAND,
    jobs.c.command_key,
    func.json_extract(jobs.c.spec, "$.service").is_not(None).label("is_service"),
    func.json_extract(jobs.c.origin, "$.foreground").label("is_run"),
)

_OLDEST = records.ScopedStatement(select(jobs.c.id).order_by(jobs.c.id.desc()).limit(1).offset(given("skipped")))
_NOTABLE = records.ScopedStatement(_SURVEYED.where(jobs.c.id >= given("oldest"), IS_NOTABLE))
_WITH_HIDDEN_FAILURE = select(facts.c.job, facts.c.attempt).where(IS_HIDDEN_FAILURE, facts.c.job >= given("oldest"))
_HIDES_FAILURE = tuple_(jobs.c.id, jobs.c.attempt).in_(_WITH_HIDDEN_FAILURE) & (jobs.c.exit_code == 0)
_HIDING = records.ScopedStatement(_SURVEYED.where(jobs.c.id >= given("oldest"), _HIDES_FAILURE))
_COMMAND_TEXT = func.json_extract(jobs.c.spec, "$.command")
MENTIONS_TESTS = or_(*(func.instr(_COMMAND_TEXT, each) > 0 for each in _TEST_WORDS))
_LAST_PASSES = (
    select(func.max(jobs.c.id))
    .where(jobs.c.id >= given("oldest"), constant(0) == IS_NOTABLE, jobs.c.id.not_in(given_list("hiding")))
    .group_by(jobs.c.command_key, jobs.c.workspace)
)
_LAST_LIKELY_FIXES = records.ScopedStatement(
    _LAST_PASSES.where(jobs.c.command_key.in_(given_list("keys")) | MENTIONS_TESTS)
)
_LAST_PASS_OF_EACH = records.ScopedStatement(_LAST_PASSES.add_columns(_COMMAND_TEXT))
_THESE = Statement(_SURVEYED.where(jobs.c.id.in_(given_list("ids"))))
_IS_OLDER = jobs.c.id + 0 < given("oldest")  # the sum keeps SQLite from walking through all older jobs
_OLDER_ENDED_SINCE = records.ScopedStatement(
    _SURVEYED.where(_IS_OLDER, jobs.c.ended_at >= given("since")).order_by(jobs.c.ended_at.desc()).limit(_OLDER_REACH)
)
_OLDER_LIVE = Statement(_SURVEYED.where(_IS_OLDER, records.IS_ACTIVE, jobs.c.ended_at.is_(None)))

_Key = tuple[str, ...]


class Standing(NamedTuple):
    services: dict[tuple[str, str], int]  # the newest job of each, by workspace and name
    unfixed: Counter[int]  # the newest failure of each command, with the number of its failures
    counts: Counter[str]


def survey(db: Database, workspace: str | None, with_failures: bool) -> Standing:
    total, found = listings.totals_of(db, workspace).jobs, Standing({}, Counter(), Counter())
    oldest = _OLDEST.rows(db, workspace, skipped=REACH - 1)[0][0] if total > REACH else 0
    older, rows = _live_beside(db, workspace, oldest) if oldest else [], _NOTABLE.rows(db, workspace, oldest=oldest)
    if with_failures:
        hiding = _HIDING.rows(db, workspace, oldest=oldest)
        rows = list({row["id"]: row for row in rows + hiding}.values())
        fixes = _Fixes(db, [row for row in rows + older if row["failed"]] + hiding)
        rows += fixes.candidates(workspace, oldest)
        found.counts.update(passed=min(total, REACH) - len(rows), older=max(0, total - REACH) - len(older))
    else:
        older, rows, fixes = [], [row for row in rows + older if row["is_service"]], _Fixes(db, [])
        found.counts.update(older=total - len(rows))
    latest, harmless = dict[_Key, int](), cache(is_harmless)
    for row in sorted(rows + older, key=lambda row: -row["id"]):
        if row["is_service"]:
            found.services.setdefault((row["workspace"], row["name"]), row["id"])
        elif row["state"] == State.EXITED and row["exit_code"] is None:
            found.counts["unknown"] += 1
        elif row["id"] not in fixes.failures:
            has_passed = row["state"] == State.EXITED
            if row["ended_at"] is not None:
                found.counts["passed" if has_passed else "stopped"] += 1
            if has_passed or not row["is_run"]:  # a server only has to be started again
                fixes.add(row)
        elif row["ended_at"] is None:
            continue
        elif fixes.covers(row):
            found.counts["fixed"] += 1
        elif row["failed"] and not row["name"] and harmless(row["command"], row["exit_code"]):
            found.counts["harmless"] += 1
        else:
            found.unfixed[latest.setdefault(fixes.identity(row), row["id"])] += 1
    return found


class _Fixes:
    """What the runs that passed have fixed: earlier failures of their name or their command. The newest comes first.

    A failure that its exit code hides also goes by its tools, since `| tail -5` and `| tail -20` show the same one.
    """

    def __init__(self, db: Database, failures: list[sqlite3.Row]) -> None:
        self.failures = {row["id"]: row for row in failures}
        self._db = db
        self._as_typed, self._tools_of, self._picks_tests = cache(_as_typed), cache(_tools_of), cache(_picks_tests)
        self._hiding = {row["id"]: row for row in failures if not row["failed"]}
        words = {_longest_word(row["command"]) for row in self._hiding.values()}
        self._mentions_tools = re.compile("|".join(map(re.escape, sorted(words))) or "(?!)").search
        self._fixed = set[_Key]()
        # These runs fix more than their own command only if their output rules a failure out, which is slow to see.
        self._perhaps = defaultdict[_Key, list[AttemptId]](list)
        self._rules_out_failure = cache(partial(_rules_out_failure, db))

    def identity(self, failure: sqlite3.Row) -> _Key:
        """Two names stay apart though their command is the same, as in a matrix of tests."""
        return (failure["workspace"], failure["name"]) if failure["name"] else self._commands(failure)[-1]

    def candidates(self, workspace: str | None, oldest: int) -> list[sqlite3.Row]:
        """Among the many jobs that have passed without a name, find the last of each command that may fix a failure."""
        if not self.failures:
            return []
        scope = {"oldest": max(oldest, min(self.failures)), "hiding": json.dumps(list(self._hiding))}
        keys = json.dumps([row["command_key"] for row in self.failures.values()])
        ids = [row[0] for row in _LAST_LIKELY_FIXES.rows(self._db, workspace, keys=keys, **scope)]
        if self._hiding:
            every = _LAST_PASS_OF_EACH.rows(self._db, workspace, **scope)
            ids += [job for job, command in every if self._mentions_tools(command)]
        return _THESE.rows(self._db, ids=json.dumps(ids))

    def add(self, row: sqlite3.Row) -> None:
        self._fixed.update(_under_name(row, self._typed(row)))
        wider = _under_name(row, self._tools(row)) if self._mentions_tools(row["command"]) else []
        if row["name"] and not self._picks_tests(row["command"]):  # a filter says nothing of the name's other tests
            wider.append((row["workspace"], row["name"]))
        for each in wider:
            self._perhaps[each].append(AttemptId(row["id"], row["attempt"]))

    def covers(self, failure: sqlite3.Row) -> bool:
        name, commands = (failure["workspace"], failure["name"]), self._commands(failure)
        named = [(*name, *each) if failure["name"] else (*each, "named") for each in commands]
        keys = [*commands, *named, name]
        perhaps = (run for each in keys for run in self._perhaps.get(each, ()))
        return not self._fixed.isdisjoint(keys) or any(map(self._rules_out_failure, perhaps))

    def _commands(self, row: sqlite3.Row) -> list[_Key]:
        return [self._typed(row), self._tools(row)] if row["id"] in self._hiding else [self._typed(row)]

    def _typed(self, row: sqlite3.Row) -> _Key:
        return row["workspace"], *self._as_typed(row["command"])

    def _tools(self, row: sqlite3.Row) -> _Key:
        return row["workspace"], "tools", *self._tools_of(row["command"])


def _under_name(row: sqlite3.Row, command: _Key) -> list[_Key]:
    """A run with a name fixes its command's failures under that name and under none, but not under another."""
    return [(*command, "named"), (row["workspace"], row["name"], *command)] if row["name"] else [command]


def _rules_out_failure(db: Database, attempt: AttemptId) -> bool:
    run = runs.find(db, attempt)
    return not (run and run.has_passed) or hidden.rules_out_failure(run)  # a server need not have ended


def tools_hiding_failure(db: Database) -> set[tuple[str, ...]]:
    """Give the words of each command whose exit code has hidden a failure, apart from its filters."""
    return {_selection(each).words for each in {row["command"] for row in _HIDING.rows(db, None, oldest=0)}}


def _live_beside(db: Database, workspace: str | None, oldest: int) -> list[sqlite3.Row]:
    """List the jobs before one that were live beside it or later, as a server is."""
    live = [row for row in _OLDER_LIVE.rows(db, oldest=oldest) if storable(workspace) in (None, row["workspace"])]
    return live + _OLDER_ENDED_SINCE.rows(db, workspace, oldest=oldest, since=records.get(db, oldest).created_at)


def _selection(stored: str) -> CommandScope:
    command, cwd = json.loads(stored)
    return selection_of_command(tuple(command), cwd)


def _as_typed(stored: str) -> _Key:
    """Give a command's directory and words. Those are the same in a shell string, and whatever it is told to print."""
    command, cwd = json.loads(stored)
    text = command_text(command)
    if not _RUNS_TESTS.search(text):  # most commands, which are then not taken apart
        return cwd, text
    selection = _selection(stored)
    return _tools_of(stored) if selection.has_own_status and not selection.has_pipe else (cwd, text)


def _tools_of(stored: str) -> _Key:
    """Give what a command runs and where, apart from the filters through which it pipes the output."""
    selection = _selection(stored)
    return selection.directory, *selection.variables, *selection.words


def _longest_word(stored: str) -> str:
    """Give a text by which to find the other commands with the same tools, without taking them all apart."""
    return max(_PLAIN_WORD.findall(" ".join(_selection(stored).words)), key=len, default="")


def _picks_tests(stored: str) -> bool:
    return bool(_RUNS_TESTS.search(command_text(json.loads(stored)[0]))) and _selection(stored).has_filter


def is_harmless(stored: str, exit_code: int | None) -> bool:
    return content.is_harmless(json.loads(stored)[0], exit_code)
