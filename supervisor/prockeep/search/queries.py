"""Search across jobs, newest job first."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice

from sqlalchemy import func, select

from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint
from prockeep.model.cursors import SearchCursor
from prockeep.model.jobs import job_id
from prockeep.model.limits import MAX_REPLY_CHARS
from prockeep.model.output import Form
from prockeep.model.results.searches import Count, Groups, Match, SearchResult
from prockeep.model.units import format_time
from prockeep.model.wire import to_json
from prockeep.search.candidates import Candidates, Scope, Stretch
from prockeep.search.matching import Hit, LineMatcher
from prockeep.search.signatures import SignatureFilter
from prockeep.search.tallies import required_for_groups, tally
from prockeep.search.where import Condition, FieldPattern
from prockeep.store.db.compression import decompress
from prockeep.store.db.statements import Database, Statement, given, given_list, storable
from prockeep.store.db.tables import bodies, jobs, logs
from prockeep.store.jobs import listings, records
from prockeep.store.output.chunks import TextKind
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.store.queries import StoredQuery
from prockeep.text.budgets import json_size
from prockeep.text.clean import clean, clean_bytes
from prockeep.text.patterns import Pattern, compile_pattern
from prockeep.text.printable import shortened
from prockeep.text.reading import lines_of

SNIPPET_CHARS = 500
_LABEL_CHARS = 14  # of a job and a line number
_BEFORE_ALL_JOBS = SearchCursor(1 << 59, 0)  # the newest job comes first, and none has an id as high as this

_IN_SCOPE = given("workspace").is_(None) | (jobs.c.workspace == given("workspace"))
_SIZE = Statement(select(func.total(logs.c.size)).join(jobs).where(_IN_SCOPE))

_PARSING_COST = 4  # how much more it costs to parse each line than to make a digest
_SHARE = 16  # chunks that a thread takes at a time
_WORTH_A_THREAD_BYTES = 512 << 10

_BODIES = Statement(select(bodies.c.chunk, bodies.c.body).where(bodies.c.chunk.in_(given_list("ids"))))


def search(
    db: Database, request: requests.Search, workspace: str | None, checkpoint: Checkpoint
) -> SearchResult | Count | Groups:
    pattern = pattern_for(request)
    cursor = SearchCursor.parse(request.cursor) if request.cursor else _BEFORE_ALL_JOBS
    named = list({records.resolve(db, job, workspace) for job in request.job})
    if named:
        dropped = sum(Log.of(db, job).dropped() for job in named)
    else:
        dropped = listings.totals_of(db, workspace).dropped_bytes
    wanted = Filter.of(request.stream, request.since, request.until_time)
    with ThreadPoolExecutor(1, "search") as threads:
        hits = Scanner(db, pattern, wanted, threads, checkpoint).hits(Scope(named, workspace, cursor.job, cursor.line))
        return result_of(hits, request, pattern, dropped)


def result_of(
    hits: Iterator[tuple[Log, Hit]], request: requests.Search, pattern: Pattern, dropped_bytes: int
) -> SearchResult | Count | Groups:
    """Build the answer that a request asks for from its hits: a page, a count or groups."""
    if request.is_tally:
        return replace(tally((hit.text for _, hit in hits), request), dropped_bytes=dropped_bytes)
    return replace(_page(hits, request, pattern), dropped_bytes=dropped_bytes)


def pattern_for(request: requests.Search) -> Pattern:
    """Compile what a line must satisfy: the request's pattern, and its conditions on fields."""
    if not (request.where or request.is_tally):
        return compile_pattern(request.pattern or "", request.mode, request.ignore_case)
    inner = compile_pattern(request.pattern, request.mode, request.ignore_case) if request.pattern else None
    conditions, required = list(map(Condition, request.where)), required_for_groups(request)
    return inner if inner and not (conditions or required) else FieldPattern(inner, conditions, required)


def searched_bytes(db: Database, request: requests.Search, workspace: str | None) -> int:
    if request.job:
        return sum(Log.of(db, records.resolve(db, job, workspace)).tip.size for job in request.job)
    return int(_SIZE.value(db, workspace=storable(workspace)))


def _page(hits: Iterator[tuple[Log, Hit]], request: requests.Search, pattern: Pattern) -> SearchResult:
    matches: list[Match] = []
    room = request.max_bytes or request.max_chars or (requests.DEFAULT_MAX_CHARS if request.brief else MAX_REPLY_CHARS)
    cursor = None
    for log, hit in hits:
        if len(matches) == request.limit:
            return SearchResult(matches, True, str(cursor), 0)
        match = _match(log, hit, pattern, request.context)
        room -= _cost(match, request.brief)
        if matches and room < 0:
            return SearchResult(matches, True, str(cursor), 0)
        matches.append(match)
        cursor = SearchCursor(log.job, hit.line)
    return SearchResult(matches, False, None, 0)


def _cost(match: Match, is_brief: bool) -> int:
    """Measure how much of a page's room a match takes, in the brief form or as an item of a JSON list."""
    if is_brief:
        return sum(len(text) + _LABEL_CHARS for text in (match.text, *match.before, *match.after))
    return json_size(to_json(match)) + len(", ")


def _match(log: Log, hit: Hit, pattern: Pattern, context: int) -> Match:
    text = hit.text if len(hit.text) <= SNIPPET_CHARS else shortened(hit.text, SNIPPET_CHARS, pattern.place(hit.text))
    around = _lines(log, hit.line - context, hit.line + context) if context else {}
    return Match(
        job=job_id(log.job),
        line=hit.line,
        time=format_time(hit.piece.time),
        stream=hit.piece.stream.label,
        text=text,
        before=[each for line, each in around.items() if line < hit.line],
        after=[each for line, each in around.items() if line > hit.line],
    )


def _lines(log: Log, first: int, last: int) -> dict[int, str]:
    """Read a range of lines as clean, shortened text, by line number."""
    found: dict[int, str] = {}
    for piece in lines_of(log.pieces(log.offset_of_line(max(1, first)))):
        if piece.line > last:
            break
        if piece.line >= first and piece.line not in found and piece.form is not Form.OVERDRAWN:
            found[piece.line] = shortened(clean(piece.data, piece.width).removesuffix("\n"), SNIPPET_CHARS)
    return found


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


def _bytes_to_parse(db: Database, request: requests.Search, workspace: str | None) -> int:
    pattern_for(request)  # a mistake is reported before a worker starts
    return _PARSING_COST * searched_bytes(db, request, workspace)


QUERIES: Mapping[type[requests.Request], StoredQuery] = {
    requests.Search: StoredQuery(
        search,
        is_heavy=lambda request: bool(request.where) or request.is_tally,
        bytes_to_parse=_bytes_to_parse,
        reads_any_job=True,
    )
}
