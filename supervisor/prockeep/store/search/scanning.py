"""Going through the stretches of a database that may hold a match."""

import json
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import groupby, islice

from sqlalchemy import select

from prockeep.model.callbacks import Checkpoint
from prockeep.store.db.statements import Database, Statement, given_list
from prockeep.store.db.tables import bodies
from prockeep.store.output.chunks import TextKind, decompress
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.store.search.candidates import Candidates, Scope, Stretch
from prockeep.store.search.matching import Hit, LineMatcher
from prockeep.store.search.signatures import SignatureFilter
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import Pattern

_SHARE = 16  # chunks that a thread takes at a time
_WORTH_A_THREAD_BYTES = 512 << 10

_BODIES = Statement(select(bodies.c.chunk, bodies.c.body).where(bodies.c.chunk.in_(given_list("ids"))))


class Scanner:
    """Finds the matching lines of one search."""

    def __init__(
        self, db: Database, pattern: Pattern, wanted: Filter, threads: Executor, checkpoint: Checkpoint
    ) -> None:
        self._db = db
        self._pattern = pattern
        self._wanted = wanted
        self._threads = threads
        self._checkpoint = checkpoint

    def hits(self, scope: Scope) -> Iterator[tuple[Log, Hit]]:
        signature_filter = SignatureFilter(self._pattern.required)
        candidates = Candidates(self._db, signature_filter, scope, self._wanted, self._checkpoint)
        matcher = LineMatcher(self._pattern, self._wanted, self._checkpoint)
        for job, stretches in groupby(self._prefiltered(iter(candidates)), key=lambda each: each.job):
            if log := Log.if_present(self._db, job):
                after_line = scope.after_line if job == scope.first_job else 0
                yield from ((log, hit) for hit in matcher.hits(log, stretches, after_line))

    def _prefiltered(self, candidates: Iterator[Stretch]) -> Iterator[Stretch]:
        """Yield the candidates in which the pattern may occur. Where there is much to try, two threads share it."""
        share = 1
        while stretches := list(islice(candidates, 2 * share)):
            ids = json.dumps([each.chunk for each in stretches if each.texture == TextKind.PLAIN])
            bodies_by_id: dict[int | None, bytes] = dict(map(tuple, _BODIES.rows(self._db, ids=ids)))
            work = [(each, bodies_by_id.get(each.chunk)) for each in stretches]
            is_shared = sum((each.end or 0) - each.start for each, body in work[share:] if body) > _WORTH_A_THREAD_BYTES
            other_half = self._threads.submit(self._with_possible_match, work[share:]) if is_shared else None
            yield from self._with_possible_match(work[:share])
            yield from (other_half.result() if other_half else self._with_possible_match(work[share:]))
            share = min(2 * share, _SHARE)

    def _with_possible_match(self, work: list[tuple[Stretch, bytes | None]]) -> list[Stretch]:
        """Keep the stretches in which the pattern occurs.

        One that comes with no body is kept untested: its chunk is not plain text, or has been merged meanwhile.
        """
        found = []
        for stretch, body in work:
            self._checkpoint()
            if body is None or self._pattern.occurs_in(clean_bytes(decompress(body), stretch.width)):
                found.append(stretch)
        return found
