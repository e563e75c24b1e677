"""Finding the jobs of the fleet, and naming them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from prockeep.fleet.opensearch.cluster import Cluster, Json, all_of, equal
from prockeep.fleet.opensearch.documents import job_from
from prockeep.fleet.shipped import ShippedJob
from prockeep.model.errors import ProckeepError, bad_argument, quoted, suggest
from prockeep.store.db.statements import storable

NEWEST_FIRST: list[Json] = [{"rank": "desc"}, {"uid": "asc"}]

_MARK_CHARS = 6  # of the uid, in the name of a job whose id a later home has used again
_NAMED_AT_ONCE = 500
_HINTED_HOSTS = 20


class JobDirectory:
    """Finds the fleet's jobs by reference, and gives each a name that is its own.

    Homes that follow each other on one host use the same ids again. So `HOST/j7` is the newest job with that id, and an
    older one adds the start of its uid, as in `HOST/j7.3fa2c1`.
    """

    def __init__(self, cluster: Cluster, host: str | None) -> None:
        self.scope = [equal("host", storable(host))] if host else []
        self._cluster = cluster
        self._host = host
        if host:
            self._check_host(host)

    def listed(self, filters: list[Json], expected: int, order: Sequence[Json] = ()) -> Iterator[ShippedJob]:
        found = self._cluster.documents(
            self._cluster.indexes.jobs, self.scope + filters, [*order, *NEWEST_FIRST], ["job"], expected
        )
        return map(job_from, found)

    def resolve(self, reference: str) -> ShippedJob:
        """Find the job that `HOST/j7`, `HOST/NAME` or a bare name stands for."""
        host, _, name = (storable(reference) or "").rpartition("/")
        if found := re.fullmatch(r"(j[0-9]+)(?:\.([0-9a-f]{6}))?", name):
            if not (host or self._host):
                hint = f"write HOST/{name}, as `prockeep --fleet history` lists it"
                raise bad_argument(f"every host may have a job {name}", hint)
            filters = [equal("reference", f"{host or self._host}/{found[1]}"), {"prefix": {"uid": found[2] or ""}}]
        else:
            filters = [equal("name", name)]
            if host:
                filters.append(equal("host", host))
        if job := next(self.listed(filters, 1), None):
            return job
        if host:
            self._check_host(host)
        hint = "`prockeep --fleet history` lists the jobs that have been sent"
        raise ProckeepError("not_found", f"the fleet has no job {quoted(reference)}", hint)

    def names(self, jobs: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Give the name of each job by its uid, from pairs of a uid and a reference."""
        references, newest = dict(jobs), dict[str, str]()
        distinct = iter(set(references.values()))
        while some := list(islice(distinct, _NAMED_AT_ONCE)):
            query, collapse = all_of([{"terms": {"reference": some}}]), {"field": "reference"}
            body: Json = {"query": query, "collapse": collapse, "sort": NEWEST_FIRST, "_source": ["reference", "uid"]}
            hits = self._cluster.search(self._cluster.indexes.jobs, size=len(some), **body)["hits"]["hits"]
            newest |= {hit["_source"]["reference"]: hit["_source"]["uid"] for hit in hits}
        return {
            uid: reference if newest.get(reference, uid) == uid else f"{reference}.{uid[:_MARK_CHARS]}"
            for uid, reference in references.items()
        }

    def name(self, job: ShippedJob) -> str:
        return self.names([(job.uid, job.reference)])[job.uid]

    def _check_host(self, host: str) -> None:
        cluster, index = self._cluster, self._cluster.indexes.jobs
        if any(cluster.documents(index, [equal("host", storable(host))], NEWEST_FIRST, ["uid"], 1)):
            return
        found = cluster.search(index, size=0, aggs={"hosts": {"terms": {"field": "host", "size": _HINTED_HOSTS}}})
        hint = suggest(host, [each["key"] for each in found["aggregations"]["hosts"]["buckets"]])
        raise ProckeepError("not_found", f"the fleet has no job of the host {quoted(host)}", hint)
