"""Having the worker pool check schemas and find JSON values, within a time limit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.daemon.runtime.pool import WORKER_OVERTIME_S, WorkerDied, WorkerPool
from prockeep.model.errors import SCHEMA_HINT, ProckeepError, bad_argument
from prockeep.model.results.replies import FoundJson
from prockeep.secrets.labels import Labels
from prockeep.store.db.connections import read_file
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output import json_values
from prockeep.store.output.log import Log

_TaskFor = Callable[[str | None], Callable[[], FoundJson]]  # makes a worker's task for a schema

_TIME_LIMIT_S = 10.0
_BYTES_PER_EXTRA_S = 200_000
_SHORT_BYTES = 64 << 10  # searched in milliseconds, which is less than a worker takes to start


def _time_limit(size: int, deadline: Deadline) -> float:
    return min(_TIME_LIMIT_S + size // _BYTES_PER_EXTRA_S, deadline.allowance(WORKER_OVERTIME_S))


@dataclass
class JsonResults:
    store: Store
    pool: WorkerPool

    async def check_schema(self, schema: str, deadline: Deadline) -> None:
        limit = _time_limit(len(schema), deadline)
        try:
            problem = await self.pool.run(partial(json_values.schema_problem, schema), limit)
        except TimeoutError:
            hint = "simplify the schema, or raise `max_wait` if you gave one"
            raise bad_argument(f"checking the schema took over the limit of {limit:.0f} s", hint) from None
        if problem:
            raise bad_argument(f"the schema is not valid: {problem}", SCHEMA_HINT)

    async def find(self, job: int, attempt: int, schema: str | None, labels: Labels, deadline: Deadline) -> FoundJson:
        """Find an attempt's JSON value."""
        size = Log.of(self.store.db, job).tip.size - journal.start_of_attempt(self.store.db, job, attempt)

        def query(schema: str | None) -> Callable[[Database], FoundJson]:
            return partial(json_values.find_json, job=job, attempt=attempt, schema=schema, labels=labels)

        if schema is None and size <= _SHORT_BYTES:
            return await self.store.read(query(None))
        return await self._find(lambda each: partial(read_file, self.store.path, query(each)), size, schema, deadline)

    async def find_in_text(self, text: str, schema: str | None, deadline: Deadline) -> FoundJson:
        return await self._find(lambda each: partial(json_values.find_in_text, text, each), len(text), schema, deadline)

    async def _find(self, task_for: _TaskFor, size: int, schema: str | None, deadline: Deadline) -> FoundJson:
        """Run a search in a worker. If the schema cannot be applied, the value comes back unchecked."""
        limit = _time_limit(size + len(schema or ""), deadline)
        try:
            return await self.pool.run(task_for(schema), limit)
        except (TimeoutError, WorkerDied) as error:
            problem = (
                error.message if isinstance(error, WorkerDied) else f"checking it took over the limit of {limit:.0f} s"
            )
        if schema is None:
            hint = "the job has run; have it write its JSON to a file"
            raise ProckeepError("too_large", f"no JSON could be taken from its stdout: {problem}", hint)
        return (await self._find(task_for, size, None, deadline))._replace(errors=(f"root: {problem}",))
