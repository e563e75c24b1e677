"""`search` and `diff`."""

from typing import Any

from prockeep.cli import console
from prockeep.cli.declarations import argument, command, flags, job_argument, switch
from prockeep.cli.invocation import Invocation
from prockeep.client.client import Client
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument, quoted
from prockeep.model.results.searches import Count, Groups, SearchResult
from prockeep.present.lists import grep_lines
from prockeep.text.printable import printable


@command(
    argument("pattern", required=False),
    job_argument(repeats=True),
    switch("-E", "--regex", help="PATTERN is a regex"),
    switch("--glob", help="PATTERN is a glob for the whole line"),
    *flags(requests.Search, "where", "count", "group_by", "ignore_case", "context", "stream", "since", "until_time"),
    *flags(requests.Search, "limit", "cursor", "max_chars", "everywhere"),
    asks_fleet=True,
)
def search(
    invocation: Invocation, pattern: str | None, job: tuple[str, ...], regex: bool, glob: bool, **options: Any
) -> int:
    """Find text in all stored output, newest job first.

    PATTERN is literal text, unless --regex or --glob is given. With --where or --group-by, it may be left out.

    \b
    Example:
      prockeep search req-4f2a
      prockeep search -i --regex 'time(d )?out' web -C 2
      prockeep search --where 'status>=500' --group-by path api
    """
    if regex and glob:
        raise bad_argument("--regex and --glob do not go together", "keep one of them")
    client, options["mode"] = invocation.client, "regex" if regex else "glob" if glob else None
    may_name_job = not options["mode"] and (options["where"] or options["group_by"])
    if pattern and may_name_job and _is_job(client, pattern):
        job = (pattern, *job)
        pattern = None
    result: SearchResult | Count | Groups = client.search(pattern, job, **options)
    if isinstance(result, Groups):
        invocation.show_as_brief(result)
    else:
        invocation.show(result, lambda: _as_text(result))
    if isinstance(result, SearchResult) and result.more and invocation.is_for_people:
        console.note(f"prockeep: there are more: --cursor {result.cursor}")
    if result.dropped_bytes and invocation.is_for_people:
        fate = "are not in the fleet" if invocation.fleet else "were dropped"
        console.note(f"prockeep: gap: {result.dropped_bytes:,} bytes {fate}, and could not be searched")
    is_found = _has_found(result)
    if not is_found and pattern and may_name_job:
        console.note(f"prockeep: no job is named {quoted(pattern)}, so it was taken as text to find")
    return 0 if is_found else 1


def _has_found(result: SearchResult | Count | Groups) -> bool:
    if isinstance(result, SearchResult):
        return bool(result.matches)
    return bool(result.count if isinstance(result, Count) else result.groups)


def _is_job(client: Client, word: str) -> bool:
    try:
        client.job(word)
    except ProckeepError:
        return False
    return True


def _as_text(result: SearchResult | Count) -> str:
    if isinstance(result, Count):
        return f"{result.count}\n"
    return "".join(_painted(*line) if line else "--\n" for line in grep_lines(result.matches))


def _painted(job: str, mark: str, line: int, text: str) -> str:
    return f"{console.paint(job, 'magenta')}{mark}{console.paint(str(line), 'green')}{mark}{printable(text)}\n"


@command(job_argument(), argument("other", required=False), *flags(requests.DiffQuery, "max_chars", "everywhere"))
def diff(invocation: Invocation, job: str, other: str | None, **options: Any) -> None:
    """Compare a job's output and files with those of another run.

    It shows what JOB printed that OTHER did not, and which files differ. OTHER defaults to the last good run, or
    else the run before.

    \b
    Example:
      prockeep diff tests
      prockeep diff j41 j37
    """
    invocation.show_as_brief(invocation.client.diff(job, other, **options))
