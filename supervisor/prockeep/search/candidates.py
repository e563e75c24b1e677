"""Choosing the stretches of output that a search has to read."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from sqlite3 import Row
from typing import NamedTuple

from sqlalchemy import select, union

from prockeep.model.callbacks import Checkpoint
from prockeep.search.blocks import BLOCKS, SignatureBlock
from prockeep.search.signatures import VERSION, SignatureFilter
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database, Statement, given, given_list, storable
from prockeep.store.db.tables import HAS_UNFINISHED_LINE, SLOTS, chunks, jobs, logs, signature_blocks, signatures
from prockeep.store.jobs.records import IS_ACTIVE
from prockeep.store.output.chunks import TextKind
from prockeep.store.output.sources import Filter

_FIRST_PAGE, _LARGEST_PAGE = 8, 512  # jobs
_FEW_CANDIDATES, _MOST_CANDIDATES = 500, 150_000  # that are fetched at once

_JOBS = select(jobs.c.id).where(jobs.c.id <= given("newest")).order_by(jobs.c.id.desc()).limit(given("count"))
_ANY_JOBS = Statement(_JOBS)
_JOBS_HERE = Statement(_JOBS.where(jobs.c.workspace == given("workspace")))
_NAMED_JOBS = Statement(_JOBS.where(jobs.c.id.in_(given_list("named"))))

# The sum keeps SQLite from walking through the jobs.
_IN_SCOPE = (
    (jobs.c.id + 0).between(given("oldest"), given("newest")),
    given("workspace").is_(None) | (jobs.c.workspace == given("workspace")),
    given("named").is_(None) | jobs.c.id.in_(given_list("named")),
)
_MAY_GO_ON = union(select(jobs.c.id).where(IS_ACTIVE), select(logs.c.job).where(HAS_UNFINISHED_LINE))
_OPEN_ENDS = Statement(select(logs.c.job, logs.c.size).join(jobs).where(logs.c.job.in_(_MAY_GO_ON), *_IN_SCOPE))

_END = (chunks.c.start + chunks.c.size).label("end")
_PASSING = (
    select(chunks.c.job, chunks.c.start, _END, chunks.c.id, chunks.c.width, chunks.c.texture)
    .add_columns(chunks.c.slot, signatures.c.bits)
    .outerjoin(signatures, (signatures.c.chunk == chunks.c.id) & (signatures.c.version == VERSION))
    .where(
        (chunks.c.job != given("first_job")) | (chunks.c.first_line + chunks.c.lines > given("after_line")),
        chunks.c.streams.op("&")(given("streams")) > 0,
        (chunks.c.texture == int(TextKind.OPEN))
        | (chunks.c.last_time >= given("since")) & (chunks.c.first_time <= given("until")),
    )
)
_OF_JOBS = Statement(_PASSING.where(chunks.c.job.in_(given_list("jobs"))))
_SLOTS = given_list("slots").subquery()
_IN_SLOTS = Statement(  # a slot of null stands for all chunks that are in no block
    _PASSING.join(_SLOTS, chunks.c.slot.is_(_SLOTS.c.value))
    .join(jobs, jobs.c.id == chunks.c.job)
    .where(chunks.c.job.between(given("oldest"), given("newest")), *_IN_SCOPE)
    .limit(given("count"))
)
_BLOCKS_OF_JOBS = Statement(
    BLOCKS.where(signature_blocks.c.newest_job >= given("oldest"), signature_blocks.c.oldest_job <= given("newest"))
)


class Scope(NamedTuple):
    """The jobs to search, newest first: those that are named, or else a workspace's, or else all."""

    named: list[int]
    workspace: str | None
    first_job: int
    after_line: int  # in that job


class Stretch(NamedTuple):
    """A chunk; or, with no end, whatever follows a job's last one."""

    job: int
    start: int
    end: int | None = None
    chunk: int | None = None
    width: int = 0
    texture: int = TextKind.MIXED


class Candidates:
    """Yields the stretches that the signatures do not rule out, newest job first.

    Where the index admits few chunks, it leads straight to them. Where it admits many, a walk through the jobs soon
    fills a page of results or comes to the end of the scope. The longer that walk gets, the more count as few.

    Each step reads one snapshot, so it misses no signature that is being moved into a block.
    """

    def __init__(
        self,
        db: Database,
        signature_filter: SignatureFilter,
        scope: Scope,
        wanted: Filter,
        checkpoint: Checkpoint,
    ) -> None:
        self._db = db
        self._filter = signature_filter
        self._scope = scope
        self._checkpoint = checkpoint
        self._admitted: dict[int, int] = {}  # for each block that has been tested, a bit for each member
        self._values = {
            "first_job": scope.first_job,
            "after_line": scope.after_line,
            "named": json.dumps(scope.named) if scope.named else None,
            "workspace": None if scope.named else storable(scope.workspace),
            **wanted._asdict(),
        }

    def __iter__(self) -> Iterator[Stretch]:
        named, page_size, walked, few = self._scope.named, _FIRST_PAGE, 0, _FEW_CANDIDATES
        oldest, newest = min(named, default=0), min(self._scope.first_job, max(named, default=self._scope.first_job))
        asks_index_at = 0
        while True:
            if self._filter.is_useful and walked >= asks_index_at and few <= _MOST_CANDIDATES:
                if (rest := self._by_index(oldest, newest, few)) is not None:
                    yield from rest
                    return
                asks_index_at, few = few, 4 * few
            page, stretches = self._by_jobs(newest, page_size)
            yield from stretches
            if len(page) < page_size:
                return
            newest, walked, page_size = page[-1] - 1, walked + page_size, min(4 * page_size, _LARGEST_PAGE)

    def _by_index(self, oldest: int, newest: int, most: int) -> list[Stretch] | None:
        """Find all candidates in a range of jobs. None if they are too many."""
        slots: list[int | None] = [None]
        with transaction(self._db):
            for block in self._blocks(oldest, newest):
                if len(slots) + (admitted := self._test(block)).bit_count() > most:
                    return None
                slots += (block.first_slot + each.start() for each in re.finditer("1", f"{admitted:b}"[::-1]))
            where = {"slots": json.dumps(slots), "oldest": oldest, "newest": newest, "count": most + 1}
            rows = _IN_SLOTS.rows(self._db, **where, **self._values)
            return self._stretches(rows, oldest, newest) if len(rows) <= most else None

    def _by_jobs(self, newest: int, page_size: int) -> tuple[list[int], list[Stretch]]:
        """List the next page of jobs, and find the candidates among their chunks."""
        db, scope = self._db, self._scope
        listing = _NAMED_JOBS if scope.named else _ANY_JOBS if scope.workspace is None else _JOBS_HERE
        with transaction(db):
            if not (page := [row[0] for row in listing.rows(db, newest=newest, count=page_size, **self._values)]):
                return [], []
            rows = _OF_JOBS.rows(db, jobs=json.dumps(page), **self._values)
            needed = {row["slot"] // SLOTS for row in rows if row["slot"]}
            admitted = {each.id: self._test(each) for each in self._blocks(page[-1], page[0]) if each.id in needed}
            rows = [row for row in rows if _is_admitted(row["slot"], admitted)]
            return page, self._stretches(rows, page[-1], page[0])

    def _blocks(self, oldest: int, newest: int) -> Iterable[SignatureBlock]:
        return map(SignatureBlock._make, _BLOCKS_OF_JOBS.rows(self._db, oldest=oldest, newest=newest))

    def _test(self, block: SignatureBlock) -> int:
        if block.id not in self._admitted:
            self._checkpoint()
            self._admitted[block.id] = self._filter.admitted(partial(block.column, self._db), block.size, block.members)
        return self._admitted[block.id]

    def _stretches(self, rows: list[Row], oldest: int, newest: int) -> list[Stretch]:
        """Test the loose signatures of some chunks, add the ends of the jobs that may go on, and put all in order."""
        found = [Stretch._make(stretch) for *stretch, _, bits in rows if not bits or self._filter.admits(bits)]
        found += (Stretch(*row) for row in _OPEN_ENDS.rows(self._db, oldest=oldest, newest=newest, **self._values))
        return sorted(found, key=lambda each: (-each.job, each.start))


def _is_admitted(slot: int | None, admitted: dict[int, int]) -> bool:
    return slot is None or bool(admitted[slot // SLOTS] >> slot % SLOTS & 1)
