"""What one reader has yet to be told about one job. All of a job's events fold into one piece of news."""

import time
from datetime import datetime
from typing import NamedTuple

from prockeep.model.cursors import Place
from prockeep.model.errors import NoticeKind
from prockeep.model.events import AttemptEnded, Ended, ErrorsPrinted, LifecycleEvent, NotReady, Unhealthy, Warned
from prockeep.model.jobs import State, has_failed
from prockeep.model.outcomes import STABLE_AFTER_S
from prockeep.model.record import CRASH_LOOP_FAILURES, Record
from prockeep.model.results.reports import OpenError, OpenErrors
from prockeep.readers import places
from prockeep.readers.places import StoredReader
from prockeep.store.db.statements import Database
from prockeep.store.jobs import facts, journal, records
from prockeep.store.jobs.journal import StoredEvent

_SETTLE_S = 1.0


class UntoldErrors(NamedTuple):
    among: OpenErrors
    errors: list[OpenError]  # the one to quote comes first: it has opened the latest batch
    first_event: int


class News(NamedTuple):
    """What a reader is to be told about a job."""

    kind: NoticeKind
    record: Record
    causes: list[StoredEvent]  # the ending, or each setback since the reader was last told
    last_event: int
    errors: UntoldErrors | None = None  # they get a notice of their own
    earlier_trouble: str | None = None

    @property
    def trouble(self) -> str | None:
        """What the reader should later hear the end of."""
        if self.kind is NoticeKind.ERROR:
            return self.earlier_trouble
        is_over = self.kind in (NoticeKind.RECOVERED, NoticeKind.ENDED, NoticeKind.WARNING)
        return None if is_over or self.record.origin.foreground else self.kind.value


def news_of(db: Database, reader: StoredReader, record: Record, place: Place) -> News | None:
    """Fold the events that a reader has not been told into news. None if they do not concern it."""
    is_own = reader.name in record.origin.readers
    joined = reader.workspaces.get(record.spec.workspace)
    if not is_own and (joined is None or record.origin.foreground):
        return None
    if record.live and (record.origin.foreground or _is_in_known_loop(db, record, place)):
        return None
    events = journal.events_after(db, record.id, max(place.told, joined or 0))
    if record.live:
        causes = [each for each in events if _is_setback(each.event, record)]
        if not (record.has_closed_port or place.trouble):  # a slow reload is no news once it is over
            causes = [each for each in causes if not (isinstance(each.event, NotReady) and each.event.port)]
        kind = _kind_while_live(db, record, causes) if causes or place.trouble else None
    else:
        causes = [each for each in events if isinstance(each.event, Ended)][-1:]
        kind = _kind_of_ending(record, reader.name, is_own) if causes else None
        is_unheard_of = record.state is State.STOPPED and not (record.origin.foreground or place.trouble)
        if causes and is_unheard_of and (setbacks := [each for each in events if _is_setback(each.event, record)]):
            kind, causes = NoticeKind.FAILED, setbacks  # a stop must not hide the crash before it
    if not (kind or place.trouble) and (causes := [each for each in events if isinstance(each.event, Warned)]):
        kind = NoticeKind.WARNING
    errors = _untold_errors(db, record, events, range((joined or 0) + 1, place.told + 1))
    if not (kind := kind or (NoticeKind.ERROR if errors else None)):
        return None
    return News(kind, record, causes, events[-1].id if events else place.told, errors, place.trouble)


def _untold_errors(db: Database, record: Record, events: list[StoredEvent], told: range) -> UntoldErrors | None:
    """Pick the errors of some events that are still open, and that no event in `told` has named."""
    batches = _error_batches(record, events)
    if record.crash_loop or not (batches and (found := facts.open_errors(db, record))):
        return None
    by_line = {each.line: each for each in found.errors}
    if told and any(each.again for each in batches.values()):
        for number, batch in _error_batches(record, journal.events_after(db, record.id, told.start - 1)).items():
            for line in batch.named if number in told else ():
                by_line.pop(line, None)
    lines = dict.fromkeys(line for batch in reversed(batches.values()) for line in batch.named if line in by_line)
    return UntoldErrors(found, [by_line[line] for line in lines], min(batches)) if lines else None


def _error_batches(record: Record, events: list[StoredEvent]) -> dict[int, ErrorsPrinted]:
    printed = ((each.id, each.event) for each in events)
    return {at: event for at, event in printed if isinstance(event, ErrorsPrinted) and event.attempt == record.attempt}


def place_in(db: Database, reader: str, record: Record, stored: Place) -> Place:
    """Return a reader's place in a job, which takes over the trouble of the job that had its name.

    So a reader that was told of a failure also hears when someone else's new job has mended that.
    """
    if stored.told or not (record.live and record.spec.name) or reader in record.origin.readers:
        return stored
    earlier = records.predecessor(db, record)
    if earlier and places.place(db, reader, earlier).trouble:
        return stored._replace(trouble=NoticeKind.FAILED)
    return stored


def _is_in_known_loop(db: Database, record: Record, place: Place) -> bool:
    return place.trouble == NoticeKind.CRASH_LOOP and record.crash_loop and not _has_recovered(db, record)


def _is_setback(event: LifecycleEvent, record: Record) -> bool:
    if isinstance(event, AttemptEnded):
        return has_failed(event.state, event.exit_code) or (record.crash_loop and event.retry_in_s is not None)
    return isinstance(event, Unhealthy | NotReady)


def _kind_of_ending(record: Record, reader: str, is_own: bool) -> NoticeKind | None:
    if record.failed:
        return NoticeKind.FAILED
    has_asked = record.stop is not None and record.stop.reader == reader
    return NoticeKind.ENDED if is_own and not has_asked else None


def _kind_while_live(db: Database, record: Record, setbacks: list[StoredEvent]) -> NoticeKind | None:
    if _has_recovered(db, record):
        return NoticeKind.RECOVERED
    if not setbacks:
        return None
    if record.crash_loop:
        return NoticeKind.CRASH_LOOP
    return NoticeKind.FAILED if isinstance(setbacks[-1].event, AttemptEnded) else NoticeKind.UNHEALTHY


def _has_recovered(db: Database, record: Record) -> bool:
    """Tell whether a job runs well again. In a crash loop all attempts start well, so one must far outlive them."""
    if record.state is not State.RUNNING or record.is_not_ready:
        return False
    *earlier, current = journal.last_attempts(db, record.id, CRASH_LOOP_FAILURES + 1)
    needed = 0 if record.readiness else _SETTLE_S
    if record.crash_loop:
        needed = min(_SETTLE_S + 2 * max((each.duration_s or 0 for each in earlier), default=0), STABLE_AFTER_S)
    return time.time() - datetime.fromisoformat(current.started_at).timestamp() >= needed
