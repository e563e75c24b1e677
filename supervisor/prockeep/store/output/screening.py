"""Searching history for secrets as it is read, where no keeper of this release has masked it.

The stored bytes stay as they are. A call whose answer is for a model runs inside `screened`, and every log that it
opens is then redacted.
"""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, TypeVar, cast

from sqlalchemy import func, select

from prockeep.config.secrets import finder_of
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Spec
from prockeep.model.results.pages import Screen
from prockeep.model.wire import to_json
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.typed import with_stars
from prockeep.store.db.statements import Database, Statement, given_list
from prockeep.store.db.tables import jobs
from prockeep.store.jobs import records

T = TypeVar("T")

_JOB_ID = re.compile(r"j([0-9]{1,15})\b")
_NOT_ALL_MASKED = Statement(
    select(jobs.c.id).where(
        jobs.c.id.in_(given_list("ids")), func.coalesce(func.json_extract(jobs.c.spec, "$.masked_from"), 0) != 1
    )
)


@dataclass
class Screening:
    """Recognises the secrets of jobs that were not masked throughout, unless their own option says not to."""

    environment: Mapping[str, str]  # stands in for that of a job which has ended
    live: Mapping[int, Mapping[str, str]] = field(default_factory=dict)  # the environments that are still known
    _finders: dict[int, SecretFinder | None] = field(default_factory=dict)

    def finder(self, db: Database, job: int) -> SecretFinder | None:
        if job not in self._finders:
            record = records.find(db, job)
            self._finders[job] = self.finder_of(job, record.spec) if record and record.spec.needs_screening else None
        return self._finders[job]

    def finder_of(self, job: int, spec: Spec) -> SecretFinder:
        known = finder_of(spec, {**self.environment, **self.live.get(job, {})})
        return SecretFinder(known.strong, known.weak, finds_assignments=True)

    def those_in_need(self, db: Database, chosen: Iterable[int]) -> list[int]:
        suspects = (records.find(db, row[0]) for row in _NOT_ALL_MASKED.rows(db, ids=json.dumps(list(chosen))))
        return [record.id for record in suspects if record and record.spec.needs_screening]

    def answer(self, db: Database, value: T, chosen: Iterable[int]) -> T:
        """Mask what an answer quotes of some jobs beside their logs: commands, errors, events and screens."""
        finders = [finder for job in chosen if (finder := self.finder(db, job))]
        return cast(T, _masked(value, SecretFinder.union(finders))) if finders else value


def jobs_named_in(outcome: object) -> set[int]:
    as_json = outcome.to_json() if isinstance(outcome, ProckeepError) else to_json(outcome)
    return set(map(int, _JOB_ID.findall(json.dumps(as_json))))


def _masked(value: Any, finder: SecretFinder, name: str = "") -> Any:
    """Mask each text in a result or an error. Bytes come from logs, which are redacted as they are read."""
    if isinstance(value, str):
        return finder.masked(value)
    if isinstance(value, list):
        return finder.masked_words(value) if name == "command" else [_masked(each, finder) for each in value]
    if isinstance(value, dict):
        return {key: _masked(each, finder, key) for key, each in value.items()}
    if isinstance(value, ProckeepError):
        return value.changed(**_masked(vars(value), finder))
    if isinstance(value, Screen):
        value = replace(value, screen=_starred_screen(value.screen, value.cols, finder))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **_masked(vars(value), finder))
    return value


def _starred_screen(screen: str, cols: int, finder: SecretFinder) -> str:
    """Put stars over the secrets on a screen, where one may go on in the next row."""
    rows = [row.encode(errors="replace") + b"\n" * (len(row) < cols) for row in screen.split("\n")]
    starred = io.BytesIO(with_stars(text := b"".join(rows), finder.spans(text)))
    return "\n".join(starred.read(len(row)).decode(errors="replace").removesuffix("\n") for row in rows)


current: ContextVar[Screening | None] = ContextVar("screening", default=None)


@contextmanager
def screened(screening: Screening | None) -> Iterator[None]:
    token = current.set(screening)
    try:
        yield
    finally:
        current.reset(token)


def run_screened(screening: Screening | None, query: Callable[[Database], T], db: Database) -> T:
    """Run a query in another thread or process, as the call that asked for it would."""
    with screened(screening):
        return query(db)
