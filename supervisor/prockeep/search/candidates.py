"""Choosing the stretches of output that a search has to read."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, count
from typing import NamedTuple

from sqlalchemy import func, select

from prockeep.model.callbacks import Checkpoint
from prockeep.search import blocks
from prockeep.search.blocks import BLOCKS, SignatureBlock
from prockeep.search.signatures import VERSION, SignatureFilter
from prockeep.store.db.connections import transaction
from prockeep.store.db.statements import Database, Statement, given, given_list, storable
from prockeep.store.db.tables import chunks, jobs, logs, signature_blocks, signatures
from prockeep.store.output.chunks import TextKind
from prockeep.store.output.sources import Filter

_FIRST_PAGE, _LARGEST_PAGE = 8, 512  # jobs

_MAY_GO_ON = (jobs.c.active + func.length(logs.c.stdout) + func.length(logs.c.stderr) > 0).label("may_go_on")
_JOBS = (
    select(jobs.c.id, logs.c.size, _MAY_GO_ON)
    .join(logs)
    .where(jobs.c.id <= given("newest"), (logs.c.size > 0) | _MAY_GO_ON)
    .order_by(jobs.c.id.desc())
    .limit(given("count"))
)
_ANY_JOBS = Statement(_JOBS)
_JOBS_HERE = Statement(_JOBS.where(jobs.c.workspace == given("workspace")))
_NAMED_JOBS = Statement(_JOBS.where(jobs.c.id.in_(given_list("named"))))

_END = (chunks.c.start + chunks.c.size).label("end")
_PASSING = select(chunks.c.job, chunks.c.start, _END, chunks.c.id, chunks.c.width, chunks.c.texture).where(
    (chunks.c.job != given("first_job")) | (chunks.c.first_line + chunks.c.lines > given("after_line")),
    chunks.c.streams.op("&")(given("streams")) > 0,
    (chunks.c.texture == int(TextKind.OPEN))
    | (chunks.c.last_time >= given("since")) & (chunks.c.first_time <= given("until")),
)
_OF_JOBS = _PASSING.where(chunks.c.job.in_(given_list("jobs")))
_ALL = Statement(_OF_JOBS)
_LOOSE = Statement(
    _OF_JOBS.add_columns(signatures.c.bits)
    .outerjoin(signatures, (signatures.c.chunk == chunks.c.id) & (signatures.c.version == VERSION))
    .where(chunks.c.slot.is_(None))
)
_IN_SLOTS = Statement(_PASSING.where(chunks.c.slot.in_(given_list("slots"))))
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
    """Yields the stretches that the signatures do not rule out, newest job first."""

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
        self._bounds = {"first_job": scope.first_job, "after_line": scope.after_line, **wanted._asdict()}
        self._checkpoint = checkpoint
        self._tested_blocks: set[int] = set()
        self._found: dict[int, dict[int, Stretch]] = defaultdict(dict)  # by job and start

    def __iter__(self) -> Iterator[Stretch]:
        newest, page_size = self._scope.first_job, _FIRST_PAGE
        while page := self._look_at_jobs(newest, page_size):
            for job, size, may_go_on in page:
                yield from (stretch for _, stretch in sorted(self._found.pop(job, {}).items()))
                if may_go_on:
                    yield Stretch(job, size)
            if len(page) < page_size:
                return
            newest, page_size = page[-1]["id"] - 1, min(4 * page_size, _LARGEST_PAGE)

    def _look_at_jobs(self, newest: int, page_size: int) -> list[sqlite3.Row]:
        """Find the candidates of the next page of jobs, and return that page.

        It reads one snapshot, so it misses no signature that is being moved into a block.
        """
        db, named, workspace = self._db, self._scope.named, self._scope.workspace
        listing = _NAMED_JOBS if named else _ANY_JOBS if workspace is None else _JOBS_HERE
        with transaction(db):
            page = listing.rows(
                db, newest=newest, count=page_size, named=json.dumps(named), workspace=storable(workspace)
            )
            ids = [row["id"] for row in page]
            if ids and self._filter.is_useful:
                self._test_blocks(ids[-1], ids[0])
                for *stretch, bits in _LOOSE.run(db, jobs=json.dumps(ids), **self._bounds):
                    if not bits or self._filter.admits(bits):
                        self._add(Stretch._make(stretch))
            else:
                for row in _ALL.rows(db, jobs=json.dumps(ids), **self._bounds):
                    self._add(Stretch._make(row))
        return page

    def _test_blocks(self, oldest: int, newest: int) -> None:
        """Find the candidates in the blocks that cover a range of jobs. Each block is tested once for a search."""
        slots: list[int] = []
        for block in map(SignatureBlock._make, _BLOCKS_OF_JOBS.rows(self._db, oldest=oldest, newest=newest)):
            if block.id not in self._tested_blocks:
                self._checkpoint()
                self._tested_blocks.add(block.id)
                column = blocks.read_columns(self._db, block, self._filter.tested_bytes(block.size))
                slots += compress(count(block.first_slot), self._filter.admitted(column, block.size, block.members))
        if slots:
            for row in _IN_SLOTS.rows(self._db, slots=json.dumps(slots), **self._bounds):
                self._add(Stretch._make(row))

    def _add(self, stretch: Stretch) -> None:
        self._found[stretch.job][stretch.start] = stretch
