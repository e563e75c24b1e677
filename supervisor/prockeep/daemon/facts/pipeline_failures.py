"""Storing the statuses of a pipeline that has hidden a failure, before the attempt's folder goes."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from prockeep.daemon.jobs.events import MainProcessGone
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers import pipelines
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.feed import EventFeed
from prockeep.store.jobs import facts
from prockeep.store.jobs.facts import AttemptId


class PipelineFailures:
    """Stores what bash has reported of a job's pipeline, when the main process has ended."""

    def __init__(self, jobs: JobTable, store: Store, feed: EventFeed) -> None:
        self._jobs = jobs
        self._store = store
        feed.subscribe(MainProcessGone, self._on_gone)

    def _on_gone(self, event: MainProcessGone) -> Coroutine[Any, Any, None] | None:
        record, attempt = self._jobs.record(event.job), self._jobs.attempt(event.job)
        statuses = attempt and pipelines.is_watched(record.spec) and pipelines.reported_statuses(attempt.keeper.folder)
        save = partial(facts.save, run=AttemptId(record.id, record.attempt), kind="pipeline", value=statuses)
        return self._store.writer.commit(save) if statuses else None
