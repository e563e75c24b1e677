"""Finding the routine commands of an agent's own shell, which retention gives up before anything else.

A command is routine if it has passed, and if no failure would look unfixed without it.
"""

import json
import sqlite3
from collections.abc import Iterator

from sqlalchemy import Select, case, select

from prockeep.findings.unfixed import MENTIONS_TESTS, tools_hiding_failure
from prockeep.findings.verdicts import hidden, runs
from prockeep.store.db.statements import Database, Statement, given, given_list
from prockeep.store.db.tables import jobs, logs
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.jobs.records import IS_RECORDED

_PAGE = 100  # jobs

_other = jobs.alias()
_OF_COMMAND = select(_other.c.id).where(_other.c.command_key == jobs.c.command_key).limit(1)
_EARLIER = _OF_COMMAND.where(_other.c.id < jobs.c.id).order_by(_other.c.id.desc())
_HAS_PASSED, _HAS_FAILED = _other.c.exit_code == 0, _other.c.failed == 1
_PASSES_AGAIN = _OF_COMMAND.where(_other.c.id > jobs.c.id, _HAS_PASSED).exists()
_RECORDED_PASSES: Select[int, int, int, int] = (
    select(jobs.c.id, logs.c.stored_bytes)
    .add_columns(_EARLIER.where(_HAS_PASSED | _HAS_FAILED).scalar_subquery().label("previous"))
    .add_columns(_EARLIER.where(_HAS_PASSED).scalar_subquery().label("previous_pass"))
    .join(logs)
    .where(jobs.c.exit_code == 0, IS_RECORDED)
    .order_by(jobs.c.id)
)
# `diff` needs the output of the last pass of some tests. The briefing needs the record of any that may fix a failure.
_WITH_OUTPUT = _RECORDED_PASSES.where(logs.c.stored_bytes > 0, (jobs.c.has_run_tests == 0) | _PASSES_AGAIN)
_MAY_FIX = (jobs.c.has_run_tests == 1) | MENTIONS_TESTS | _OF_COMMAND.where(_HAS_FAILED).exists()
_IS_AFTER = jobs.c.id > given("after")
_RECORDS = Statement(_RECORDED_PASSES.where(_IS_AFTER, case((_PASSES_AGAIN, True), else_=~_MAY_FIX)).limit(_PAGE))
_THESE_OUTPUTS = Statement(_WITH_OUTPUT.where(jobs.c.id.in_(given_list("ids"))))
_NEXT_PASSES = Statement(_RECORDED_PASSES.where(_IS_AFTER).limit(_PAGE))


def records(db: Database) -> Iterator[list[sqlite3.Row]]:
    """List the routine commands in pages, oldest first, each with its `id` and `stored_bytes`."""
    after, hiding = 0, tools_hiding_failure(db)
    while rows := _RECORDS.rows(db, after=after):
        yield [row for row in _routine_among(db, rows) if not (hiding and _words_of(db, row["id"]) in hiding)]
        after = rows[-1]["id"]


def outputs(db: Database, after: int) -> Iterator[tuple[list[int], int]]:
    """List those that still have output, with how far each page reaches.

    A page also has the earlier ones that its passes have made routine.
    """
    while passes := _NEXT_PASSES.rows(db, after=after):
        ids = [row[column] for row in passes for column in ("previous_pass", "id")]
        after = passes[-1]["id"]
        yield [row["id"] for row in _routine_among(db, _THESE_OUTPUTS.rows(db, ids=json.dumps(ids)))], after


def _routine_among(db: Database, rows: list[sqlite3.Row]) -> list[sqlite3.Row]:
    return [row for row in rows if _is_clean(db, row["id"]) and _is_clean(db, row["previous"])]


def _is_clean(db: Database, job: int | None) -> bool:
    """Go by a job's output too, since `pytest | tail` exits 0 whatever its tests do."""
    run = runs.find(db, AttemptId(job, 1)) if job else None
    return not run or (run.has_passed and not run.report.findings and not hidden.may_hide_failure(run))


def _words_of(db: Database, job: int) -> tuple[str, ...] | None:
    run = runs.find(db, AttemptId(job, 1))
    return run.selection.words if run else None
