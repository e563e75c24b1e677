"""Listing the conversations whose commands have been recorded."""

from collections.abc import Iterator, Mapping
from itertools import islice

from sqlalchemy import func, select

from prockeep.model import requests
from prockeep.model.results.listings import Conversation, Conversations
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import jobs
from prockeep.store.jobs import records
from prockeep.store.queries import StoredQuery, in_snapshot

_NEXT_OWNER = Statement(select(func.min(jobs.c.owner)).where(jobs.c.owner > given("after")))
_IS_OWNED = jobs.c.owner == given("tag")
_NEWEST = Statement(select(func.max(jobs.c.id)).where(_IS_OWNED))
_SUMS = Statement(select(func.count(), func.sum(jobs.c.failed), func.min(jobs.c.created_at)).where(_IS_OWNED))


def conversations(db: Database, request: requests.ConversationsQuery, workspace: str | None) -> Conversations:
    newest = (records.get(db, job) for job in sorted(_newest_job_of_each_owner(db), reverse=True))
    wanted = (each for each in newest if each.spec.recorded_from and workspace in (None, each.spec.workspace))
    found = list(islice(wanted, request.limit + 1))
    listed = []
    for last in found[: request.limit]:
        ((commands, failed, began),) = _SUMS.rows(db, tag=last.spec.owner)
        times = format_time(began), format_time(last.ended_at or last.created_at)
        listed.append(
            Conversation(
                f"{last.spec.owner}", f"{last.spec.recorded_from}", last.spec.workspace, commands, failed, *times
            )
        )
    return Conversations(listed, more=len(found) > request.limit)


def _newest_job_of_each_owner(db: Database) -> Iterator[int]:
    """Step through the index from owner to owner, since a GROUP BY would visit every job."""
    owner = ""
    while owner := _NEXT_OWNER.value(db, after=owner):
        yield _NEWEST.value(db, tag=owner)


QUERIES: Mapping[type[requests.Request], StoredQuery] = {
    requests.ConversationsQuery: StoredQuery(in_snapshot(conversations))
}
