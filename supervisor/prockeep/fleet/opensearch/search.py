"""Search in the fleet. OpenSearch only narrows the documents down; prockeep's own patterns then pick the lines."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from prockeep.fleet.opensearch.chunks import FleetChunks, log_of, passing
from prockeep.fleet.opensearch.cluster import Cluster, Json, all_of, any_of, equal, within
from prockeep.fleet.opensearch.directory import NEWEST_FIRST, JobDirectory
from prockeep.fleet.opensearch.documents import CHUNK_FIELDS, packed_from_document
from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint
from prockeep.model.cursors import SearchCursor
from prockeep.model.jobs import job_id
from prockeep.model.results.searches import Count, Groups, SearchResult
from prockeep.search.candidates import Stretch
from prockeep.search.matching import Hit, LineMatcher
from prockeep.search.queries import pattern_for, result_of
from prockeep.store.output.assembly import Tip
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.text.literals import Required

_SHORTEST_RUN, _LONGEST_RUN = 3, 40  # OpenSearch indexes trigrams, and limits the clauses of a query
_MOST_CLAUSES, _MOST_ALTERNATIVES = 3, 6
_ENDLESS = Tip(size=1 << 60, lines=1 << 60)  # the documents say where a log ends


class FleetSearch:
    """One search of the output that the fleet has stored."""

    def __init__(
        self, cluster: Cluster, directory: JobDirectory, request: requests.Search, checkpoint: Checkpoint
    ) -> None:
        self._cluster = cluster
        self._directory = directory
        self._request = request
        self._pattern = pattern_for(request)
        self._wanted = Filter.of(request.stream, request.since, request.until_time)
        self._matcher = LineMatcher(self._pattern, self._wanted, checkpoint)
        self._cursor = SearchCursor.parse(request.cursor) if request.cursor else None
        self._seen: dict[str, tuple[str, str]] = {}  # the uid and the reference of each job with a match

    def result(self) -> SearchResult | Count | Groups:
        named = {job.uid: job for job in map(self._directory.resolve, self._request.job)}
        scope: list[Json] = [{"terms": {"uid": list(named)}}] if named else self._directory.scope
        dropped = sum(log_of(self._cluster, job).dropped() for job in named.values()) if named else self._missing(scope)
        result = result_of(self._hits(scope), self._request, self._pattern, dropped)
        if self._cluster.total(self._cluster.indexes.jobs, [*scope, equal("expected_bytes", 0)], "size"):
            result = replace(result, caveat="some jobs' output was not sent, and so not searched: see fleet.output")
        if not isinstance(result, SearchResult):
            return result
        names = self._directory.names(self._seen.values())
        return replace(result, matches=[replace(each, job=names[self._seen[each.job][0]]) for each in result.matches])

    def _missing(self, scope: list[Json]) -> int:
        """Count the bytes that were meant to be here and are not, as when an index has been deleted."""
        expected = self._cluster.total(self._cluster.indexes.jobs, scope, "expected_bytes")
        stored = self._cluster.total(self._cluster.indexes.output, scope, "size")
        return max(0, expected - stored)

    def _hits(self, scope: list[Json]) -> Iterator[tuple[Log, Hit]]:
        """Yield the matching lines, newest job first.

        A job's rank serves as the number of its log, so that is also what a cursor holds.
        """
        filters = [*scope, *passing(self._wanted), *_containing(self._pattern.required), *self._after_cursor()]
        order, fields = [*NEWEST_FIRST, {"start": "asc"}], ["rank", "uid", "reference", *CHUNK_FIELDS]
        found = self._cluster.documents(self._cluster.indexes.output, filters, order, fields)
        for (rank, uid, reference), sources in groupby(found, itemgetter("rank", "uid", "reference")):
            chunks = FleetChunks(self._cluster, uid)
            log = Log(rank, _ENDLESS, True, [], chunks)
            after_line = self._cursor.line if self._cursor and self._cursor.job == rank else 0
            for hit in self._matcher.hits(log, _stretches(rank, sources, chunks), after_line):
                if not self._request.is_tally:
                    self._seen[job_id(rank)] = uid, reference
                yield log, hit

    def _after_cursor(self) -> list[Json]:
        if not (cursor := self._cursor):
            return []
        rest_of_job = all_of([equal("rank", cursor.job), within("next_line", gt=cursor.line)])
        return [any_of(within("rank", lt=cursor.job), rest_of_job)]


def _stretches(rank: int, sources: Iterator[Json], chunks: FleetChunks) -> Iterator[Stretch]:
    for packed in map(packed_from_document, sources):
        chunks.at_hand = packed
        yield Stretch(rank, packed.chunk.start, packed.chunk.end)


def _containing(required: Required) -> list[Json]:
    """Ask for the literals that every match must contain, as far as that is sure to lose no match."""
    clauses = [list(map(_plain_run, clause)) for clause in required if len(clause) <= _MOST_ALTERNATIVES]
    useful = sorted((each for each in clauses if _shortest(each) >= _SHORTEST_RUN), key=_shortest, reverse=True)
    filters = [any_of(*({"wildcard": {"text": f"*{run}*"}} for run in clause)) for clause in useful[:_MOST_CLAUSES]]
    return [any_of(equal("must_scan", True), all_of(filters))] if filters else []


def _shortest(runs: list[str]) -> int:
    return min(map(len, runs))


def _plain_run(literal: str) -> str:
    """Return the longest part of a literal that is safe in a wildcard query, in lower case.

    It has none of the wildcard's own characters, and Python and OpenSearch lower its case alike.
    """

    def is_plain(character: str) -> bool:
        is_simple = character.lower() == character.casefold() and character not in "*?\\İı"
        return is_simple and character.isprintable() and character <= "\uffff"

    runs = ("".join(run) for plain, run in groupby(literal, is_plain) if plain)
    return "".join(map(str.lower, max(runs, key=len, default="")[:_LONGEST_RUN]))
