"""Finding the routine commands of an agent's own shell, which retention gives up before anything else.

A command is routine if it has not failed, and if no failure would look unfixed without it.
"""

import sqlite3
from collections.abc import Iterator

from sqlalchemy import Select, func, select

from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import findings, jobs, logs
from prockeep.store.jobs import facts

_PAGE = 100  # jobs

_other = jobs.alias()
_OF_COMMAND = select(_other.c.id).where(_other.c.command_key == jobs.c.command_key).limit(1)
_PREVIOUS = _OF_COMMAND.where(_other.c.id < jobs.c.id).order_by(_other.c.id.desc())
_RECORDED: Select[int, int] = (
    select(jobs.c.id, logs.c.stored_bytes)
    .join(logs)
    .where(jobs.c.id > given("after"), jobs.c.failed == 0, logs.c.stored_bytes >= given("least_bytes"))
    .where(func.json_extract(jobs.c.spec, "$.recorded_from").is_not(None))
    .order_by(jobs.c.id)
    .limit(_PAGE)
)
_WITH_NEIGHBOURS = Statement(
    _RECORDED.add_columns(
        _PREVIOUS.scalar_subquery().label("previous"),
        (jobs.c.has_run_tests.is_(1) & ~_OF_COMMAND.where(_other.c.id > jobs.c.id).exists()).label("is_last_of_tests"),
    )
)
_OUTCOME = Statement(
    select(jobs.c.failed, jobs.c.attempt, findings.c.job.label("has_report"))
    .outerjoin(findings, findings.c.job == jobs.c.id)
    .where(jobs.c.id == given("job"))
    .limit(1)
)


def pages(db: Database, after: int = 0, with_output: bool = False) -> Iterator[list[sqlite3.Row]]:
    """List the routine commands, oldest first, each with its `id` and `stored_bytes`. A page may be empty."""
    while rows := _WITH_NEIGHBOURS.rows(db, after=after, least_bytes=int(with_output)):
        yield [row for row in rows if _is_routine(db, row)]
        after = rows[-1]["id"]


def _is_routine(db: Database, row: sqlite3.Row) -> bool:
    """The last run of some tests may show that those of another command pass again."""
    return not (row["is_last_of_tests"] or _has_failed(db, row["id"]) or _has_failed(db, row["previous"]))


def _has_failed(db: Database, job: int | None) -> bool:
    """Go by a job's findings too, since `pytest | tail` exits 0 whatever its tests do."""
    if not (row := _OUTCOME.row(db, job=job)):
        return False
    report = row["has_report"] and facts.load_findings(db, facts.AttemptId(job or 0, row["attempt"]))
    return bool(row["failed"] or (report and report["findings"]))
