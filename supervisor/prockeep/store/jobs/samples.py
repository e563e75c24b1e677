"""The stored CPU and memory of each job. Old samples are merged, so that a job of any age has a bounded number."""

from typing import NamedTuple

from sqlalchemy import delete, func, insert, select

from prockeep.model.limits import STEADY_MEMORY
from prockeep.model.results.reports import PeakMemory, Trend
from prockeep.model.results.runs import Sample
from prockeep.model.units import format_time
from prockeep.store.db.statements import Database, Statement, all_given, given
from prockeep.store.db.tables import attempts, samples
from prockeep.store.jobs import journal, records

KEPT_SAMPLES = 1000
SAMPLE_BYTES = 40  # on disk

_UNTOUCHED_SAMPLES = 120
_MERGED_AT_ONCE = 100
_TREND_POINTS = 5
_START_UP_S = 10.0

_OF_JOB = samples.c.job == given("of")
_ADD = Statement(insert(samples).prefix_with("OR REPLACE").values(all_given(samples.c.keys())))
_COUNT = Statement(select(func.count()).where(_OF_JOB))
_COUNT_ALL = Statement(select(func.count()).select_from(samples))
_SINCE = Statement(select(samples).where(_OF_JOB, samples.c.time >= given("since")).order_by(samples.c.time))
_DELETE = Statement(delete(samples).where(_OF_JOB))
_DELETE_ONE = Statement(delete(samples).where(_OF_JOB, samples.c.time == given("at")))
_OLDEST_JOB = Statement(select(func.min(samples.c.job)))
_ATTEMPT_START = Statement(
    select(attempts.c.started_at).where(attempts.c.job == given("of"), attempts.c.number == given("at"))
)


class StoredSample(NamedTuple):
    job: int
    time: float
    seconds: float
    cpu_s: float
    rss_bytes: int

    def joined_with(self, later: "StoredSample") -> "StoredSample":
        """Merge this sample with the next. The higher memory stays, since a peak is what explains a kill."""
        seconds, cpu_s = self.seconds + later.seconds, self.cpu_s + later.cpu_s
        return StoredSample(self.job, later.time, seconds, cpu_s, max(self.rss_bytes, later.rss_bytes))


def add(db: Database, new: list[StoredSample]) -> None:
    for sample in new:
        if records.exists(db, sample.job):
            _ADD.run(db, **sample._asdict())
            if _COUNT.value(db, of=sample.job) > KEPT_SAMPLES:
                _thin(db, sample.job)


def _thin(db: Database, job: int) -> None:
    """Merge the pairs of neighbouring samples that cover the least time for their age.

    The first sample and the most recent ones stay as they are.
    """
    stored = _since(db, job, 0)
    older, now = stored[1:-_UNTOUCHED_SAMPLES], stored[-1].time
    pairs = list(zip(older[::2], older[1::2], strict=False))
    finest = sorted(pairs, key=lambda pair: (pair[0].seconds + pair[1].seconds) / (now - pair[0].time))
    for first, second in finest[:_MERGED_AT_ONCE]:
        _DELETE_ONE.run(db, of=job, at=first.time)
        _ADD.run(db, **first.joined_with(second)._asdict())


def _since(db: Database, job: int, since: float) -> list[StoredSample]:
    return [StoredSample(*row) for row in _SINCE.rows(db, of=job, since=since)]


def _percent(cpu_s: float, seconds: float) -> float:
    return round(100 * cpu_s / seconds, 1) if seconds > 0 else 0.0


def of_job(db: Database, job: int) -> list[Sample]:
    stored = _since(db, job, 0)
    return [Sample(format_time(each.time), _percent(each.cpu_s, each.seconds), each.rss_bytes) for each in stored]


def trend(db: Database, job: int, attempt: int) -> Trend | None:
    """Sum up an attempt's samples. None if it has fewer than two."""
    stored = _since(db, job, _ATTEMPT_START.value(db, of=job, at=attempt) or 0)
    if len(stored := _past_start_up(stored)) < 2:
        return None
    first, span, steps = stored[0].time, stored[-1].time - stored[0].time, _TREND_POINTS - 1
    moments = (first + span * step / steps for step in range(_TREND_POINTS))
    points = dict.fromkeys(min(stored, key=lambda each: abs(each.time - moment)) for moment in moments)
    mean = _percent(sum(each.cpu_s for each in stored), sum(each.seconds for each in stored))
    return Trend(round(span, 3), mean, [each.rss_bytes for each in points])


def _past_start_up(stored: list[StoredSample]) -> list[StoredSample]:
    """Leave out the first samples, if memory has only risen to the level at which it then stayed."""
    for at, first in enumerate(stored[:-1]):
        if first.time - stored[0].time > _START_UP_S:
            break
        sizes = [each.rss_bytes for each in stored[at:]]
        if max(sizes) <= STEADY_MEMORY * min(sizes) and 2 * first.time <= stored[0].time + stored[-1].time:
            return stored[at:] if max(each.rss_bytes for each in stored) == max(sizes) else stored
    return stored


def peak(db: Database, job: int, attempt: int | None = None) -> PeakMemory | None:
    """Give the most memory that a job, or its latest attempt, is known to have had."""
    ended = [each for each in journal.all_attempts(db, job) if attempt in (None, each.number)]
    since = (_ATTEMPT_START.value(db, of=job, at=attempt) or 0) if attempt else 0
    of_tree = max((each.rss_bytes for each in _since(db, job, since)), default=0)
    of_process = max((each.peak_rss_bytes or 0 for each in ended), default=0)
    if of_process > of_tree:  # under a limit, the keeper's figure is of the tree as well
        return PeakMemory(of_process, "tree" if records.get(db, job).spec.max_memory else "process")
    return PeakMemory(of_tree, "tree") if of_tree else None


def stored_bytes(db: Database) -> int:
    return SAMPLE_BYTES * int(_COUNT_ALL.value(db))


def drop_oldest(db: Database) -> int:
    """Delete the samples of the oldest job that has any, and return their bytes."""
    return SAMPLE_BYTES * _DELETE.run(db, of=_OLDEST_JOB.value(db)).rowcount
