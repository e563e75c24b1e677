"""A job's output in OpenSearch, as a source of chunks for the code that reads a local log."""

import math
from collections.abc import Iterator

from prockeep.fleet.opensearch.cluster import Cluster, Json, any_of, equal, within
from prockeep.fleet.opensearch.documents import CHUNK_FIELDS, packed_from_document
from prockeep.fleet.shipped import ShippedJob
from prockeep.model.output import Stream
from prockeep.store.output.assembly import Tip
from prockeep.store.output.chunks import Packed
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter

_FIRST_PAGE = 4
_FORWARDS: list[Json] = [{"start": "asc"}]
_BACKWARDS: list[Json] = [{"end": "desc"}, {"start": "asc"}]


def passing(wanted: Filter) -> list[Json]:
    """Make the query's filters that stand for a `Filter`."""
    both = int(Stream.STDOUT | Stream.STDERR)
    filters: list[Json] = [{"terms": {"streams": [int(wanted.streams), both]}}] if wanted.is_one_stream else []
    times = [within("last_time", gte=wanted.since)] if wanted.since > -math.inf else []
    times += [within("first_time", lte=wanted.until)] if wanted.until < math.inf else []
    return filters + [any_of(equal("must_scan", True), each) for each in times]


class FleetChunks:
    """Fetches the chunks of one job's output.

    A reader that goes on where it stopped stays with one paged query. Chunks may overlap after a repair.
    """

    def __init__(self, cluster: Cluster, uid: str) -> None:
        self.at_hand: Packed | None = None
        self._cluster = cluster
        self._of_job = equal("uid", uid)
        self._walks: dict[tuple[bool, Filter], tuple[int, Iterator[Packed]]] = {}  # each with the offset that it is at

    def following(self, offset: int, end: int, wanted: Filter) -> Packed | None:
        if self.at_hand and self.at_hand.chunk.start <= offset < self.at_hand.chunk.end:
            return self.at_hand
        walk = self._walk(True, offset, wanted)
        if found := next((each for each in walk if each.chunk.end > offset), None):
            self.at_hand, self._walks[True, wanted] = found, (found.chunk.end, walk)
        return found if found and found.chunk.start < end else None

    def preceding(self, offset: int, wanted: Filter) -> Packed | None:
        walk = self._walk(False, offset, wanted)
        if found := next((each for each in walk if each.chunk.start < offset), None):
            self.at_hand, self._walks[False, wanted] = found, (found.chunk.start, walk)
        return found

    def start_before_line(self, line: int) -> int:
        if self.at_hand and (chunk := self.at_hand.chunk).first_line < line <= chunk.first_line + chunk.lines:
            return chunk.start
        found = self._documents([within("first_line", lt=line)], [{"start": "desc"}], ["start"], 1)
        return next((int(each["start"]) for each in found), 0)

    def gaps(self, size: int) -> list[list[int]]:
        """Find what the cluster lacks of a log: output that was never sent, is still to come, or has expired."""
        if self._cluster.total(self._cluster.indexes.output, [self._of_job], "size") == size:
            return []
        gaps, reached = [], 0
        for each in self._documents([within("start", lt=size)], _FORWARDS, ["start", "end"], 500):
            if each["start"] > reached:
                gaps.append([reached, each["start"]])
            reached = max(reached, each["end"])
        return gaps + ([[reached, size]] if reached < size else [])

    def _walk(self, goes_forwards: bool, offset: int, wanted: Filter) -> Iterator[Packed]:
        at, walk = self._walks.pop((goes_forwards, wanted), (None, None))
        if walk and at == offset:
            return walk
        bound, order = (
            (within("end", gt=offset), _FORWARDS) if goes_forwards else (within("start", lt=offset), _BACKWARDS)
        )
        return map(packed_from_document, self._documents([bound, *passing(wanted)], order, CHUNK_FIELDS, _FIRST_PAGE))

    def _documents(self, filters: list[Json], order: list[Json], fields: list[str], size: int) -> Iterator[Json]:
        return self._cluster.documents(self._cluster.indexes.output, [self._of_job, *filters], order, fields, size)


def log_of(cluster: Cluster, job: ShippedJob) -> Log:
    chunks = FleetChunks(cluster, job.uid)
    return Log(job.record.id, Tip(job.size, job.lines, job.width), not job.record.active, chunks.gaps(job.size), chunks)
