"""Waiting for a pattern in the output of a job."""

import math
import time
from collections.abc import Iterator

from prockeep.daemon.jobs.typed_inputs import TypedInputs
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.echoes import echo_for_matching
from prockeep.model.cursors import Cursor
from prockeep.model.output import Piece
from prockeep.store.db.statements import Database
from prockeep.store.output.log import Log
from prockeep.text.patterns import Pattern
from prockeep.text.watching import Watch

_SCAN_S = 0.1  # a scan pauses after this long, so that its caller can look at the deadline
_UNSURE_S = 0.25  # within this time, a line editor draws a line that was typed ahead


class PatternCondition:
    """Tells whether a job's output after a cursor matches a regex. Echo does not count."""

    def __init__(self, store: Store, pattern: Pattern, cursor: Cursor, inputs: TypedInputs | None) -> None:
        self.has_more = False
        self._store = store
        self._pattern = pattern
        self._cursor = cursor
        self._inputs = inputs
        self._watch: Watch | None = None  # made by the first scan, since it may have to read earlier output
        self._unsure: tuple[int, float] | None = None  # where a match waits to be confirmed, and until when

    @property
    def match(self) -> str:
        return self._watch.match if self._watch else ""

    @property
    def look_again_in(self) -> float:
        return max(0.0, self._unsure[1] - time.monotonic()) if self._unsure else math.inf

    async def is_met(self, at_once: bool = False) -> bool:
        """Scan the new output, and tell whether it has matched.

        A match at a prompt that still has typed lines to draw may turn out to be echo. Unless `at_once`, it counts only
        once it has lasted for a moment.
        """
        is_found = await self._store.read(self._scan)
        if not (is_found and self._watch and self._watch.is_unsure and not at_once):
            self._unsure = None
            return is_found
        if not self._unsure or self._unsure[0] != self._watch.offset:
            self._unsure = self._watch.offset, time.monotonic() + _UNSURE_S
        return not self.look_again_in

    def _scan(self, db: Database) -> bool:
        self.has_more, log = False, Log.as_stored(db, self._cursor.job)
        if not self._watch:
            self._watch = Watch(self._pattern, self._cursor, echo_for_matching(self._inputs, log, self._cursor))
        return self._watch.finds_in(self._one_time_slice(log.pieces(self._watch.offset)))

    def _one_time_slice(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Yield pieces until the time for one scan is up, and then set `has_more`."""
        stop_at = time.monotonic() + _SCAN_S
        for piece in pieces:
            yield piece
            if time.monotonic() > stop_at:
                self.has_more = True
                return
