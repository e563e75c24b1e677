"""The calls that the page makes, each translated onto `Client`. They are private to the page."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from prockeep.builds import own_build
from prockeep.client.client import Client
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.results.searches import Groups, SearchResult
from prockeep.model.wire import to_json
from prockeep.text.printable import command_text, shortened
from prockeep.web import lines, overview
from prockeep.web.lines import Marker
from prockeep.web.source import Source

_HITS = 100
_LONGEST_LABEL = 80
_DIGEST_CHARS = 20_000
_SECRET_WAIT_S = 3  # for the job to turn echo off, and then to answer


@dataclass(frozen=True)
class PageCall:
    client: Client
    source: Source
    given: dict[str, Any]

    @property
    def job(self) -> str:
        return str(self.given["job"])

    @property
    def marker(self) -> Marker:
        given = self.given
        return Marker(given.get("pattern"), given.get("mode") == "regex", given.get("ignore_case") == "true")

    def line_number(self, name: str) -> int:
        return int(kinds.parsed(name, kinds.integer(1, 1 << 53), self.given.get(name, 1)))

    def some(self, *names: str) -> dict[str, Any]:
        return {name: self.given.get(name) or None for name in names}


Endpoint = Callable[[PageCall], object]


def _pulse(call: PageCall) -> object:
    """Show that the server answers, and cheaply whether any job has changed."""
    latest = call.client.events(everywhere=True, limit=1)
    return {"event": latest.events[-1].id if latest.events else 0, "stale": latest.stale, "build": own_build().stamp}


def _lines(call: PageCall) -> object:
    if "before" in call.given:
        return lines.page_before(call.client, call.job, call.line_number("before"), call.marker)
    if "whole" in call.given:
        return lines.whole_line(call.client, call.job, call.line_number("whole"), call.marker)
    return lines.page_from(call.client, call.job, call.line_number("from"), call.marker)


def _search(call: PageCall) -> object:
    try:
        where = shlex.split(call.given.get("where", ""))
    except ValueError:
        raise bad_argument(
            "a quote in the conditions is not closed", 'write them as status>=500 "msg~timed out"'
        ) from None
    options = call.some("pattern", "job", "mode", "ignore_case", "cursor", "group_by")
    limit = call.given.get("limit", _HITS)
    found: SearchResult | Groups = call.client.search(where=where, everywhere=True, limit=limit, **options)
    if isinstance(found, Groups):
        return found
    marker, labels = call.marker, {job: _label(call.client, job) for job in {each.job for each in found.matches}}
    matches = [to_json(each) | {"runs": marker.runs(each.text), "label": labels[each.job]} for each in found.matches]
    return to_json(found) | {"matches": matches}


def _label(client: Client, job: str) -> str:
    with suppress(ProckeepError):  # it has just been removed
        found = client.job(job)
        return shortened(found.name or command_text(found.command), _LONGEST_LABEL)
    return ""


def _send_secret(call: PageCall) -> object:
    return {"reason": call.client.send(call.job, call.given.get("text"), secret=True, max_wait=_SECRET_WAIT_S).reason}


QUERIES: dict[str, Endpoint] = {
    "pulse": _pulse,
    "jobs": lambda call: overview.front_page_unless_known(call.client, call.source, call.given.get("known")),
    "usage": lambda call: overview.vitals(call.client, call.given.get("job")),
    "search": _search,
    "jobs/{job:path}/lines": _lines,
    "jobs/{job:path}/why": lambda call: call.client.why(call.job, digest=True, max_chars=_DIGEST_CHARS),
    "jobs/{job:path}/diff": lambda call: call.client.diff(call.job, max_chars=_DIGEST_CHARS, **call.some("other")),
    "jobs/{job:path}/usage": lambda call: call.client.usage(call.job),
    "jobs/{job:path}/events": lambda call: call.client.events(call.job),
    "jobs/{job:path}": lambda call: overview.with_attempts(
        call.client, call.job
    ),  # last, since a fleet's id has a slash
}
ACTIONS: dict[str, Endpoint] = {
    "jobs/{job}/stop": lambda call: call.client.stop(call.job),
    "jobs/{job}/restart": lambda call: call.client.restart(call.job),
    "jobs/{job}/secret": _send_secret,
    "up": lambda call: call.client.up(**call.some("names", "workspace")),
    "down": lambda call: call.client.down(**call.some("names", "workspace")),
    "stop-abandoned": lambda call: call.client.stop(abandoned=True, everywhere=True),
}
