"""The calls that the page makes, each translated onto `Client`. They are private to the page."""

import json
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from prockeep.builds import own_build
from prockeep.client.client import Client
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.results.searches import Group, Groups, SearchResult
from prockeep.model.wire import to_json
from prockeep.present import phrases, verdicts
from prockeep.text.printable import command_text, shortened
from prockeep.web import explanations, jobs, lines
from prockeep.web.explanations import DIGEST_CHARS
from prockeep.web.front_page import FrontPage
from prockeep.web.lines import Marker
from prockeep.web.source import Source

_HITS = 100
_FAILURES = 20
_LONGEST_LABEL = 80
_RUNS_OF_A_TEST = 30
_SECRET_WAIT_S = 3  # for the job to turn echo off, and then to answer


@dataclass(frozen=True)
class PageCall:
    client: Client
    given: dict[str, Any]

    @property
    def job(self) -> str:
        return str(self.given["job"])

    @property
    def marker(self) -> Marker:
        given = self.given
        return Marker(given.get("pattern"), given.get("mode") == "regex", given.get("ignore_case") == "true")

    def number(self, name: str, default: int = 1) -> int:
        return int(kinds.parsed(name, kinds.integer(1, 1 << 53), self.given.get(name, default)))

    def some(self, *names: str) -> dict[str, Any]:
        return {name: self.given.get(name) or None for name in names}


Endpoint = Callable[[PageCall], object]


def _pulse(call: PageCall) -> object:
    """Show that the server answers, and cheaply whether any job has changed."""
    latest = call.client.events(everywhere=True, limit=1)
    return {"event": latest.events[-1].id if latest.events else 0, "stale": latest.stale, "build": own_build().stamp}


def front_page_query(source: Source) -> Endpoint:
    page = FrontPage(source)
    return lambda call: page.unless_known(call.client, call.given.get("known"), call.number("failures", _FAILURES))


def _lines(call: PageCall) -> object:
    if "before" in call.given:
        return lines.page_before(call.client, call.job, call.number("before"), call.marker)
    if "whole" in call.given:
        return lines.whole_line(call.client, call.job, call.number("whole"), call.marker)
    return lines.page_from(call.client, call.job, call.number("from"), call.marker)


def _diff(call: PageCall) -> object:
    """Seek the other job's name in the job's own workspace first, and then anywhere."""
    options = call.some("other")
    if options["other"]:
        with suppress(ProckeepError):
            options["other"] = call.client.job(options["other"], workspace=call.client.job(call.job).workspace).id
    return call.client.diff(call.job, everywhere=True, max_chars=DIGEST_CHARS, **options)


def _usage(call: PageCall) -> object:
    usage = call.client.usage(call.job)
    return {"samples": usage.samples, "peak": phrases.peak(usage.peak_memory)}


def _tests(call: PageCall) -> object:
    found = call.client.tests(call.given.get("text"), everywhere=True, runs=_RUNS_OF_A_TEST, **call.some("limit"))
    return to_json(found) | {"tests": [to_json(each) | {"story": verdicts.story_of(each)} for each in found.tests]}


def _commands(call: PageCall) -> object:
    found = call.client.history(everywhere=True, **call.some("owner", "failed", "limit"))
    return {"jobs": list(map(jobs.described, found.jobs)), "more": found.more}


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
        return to_json(found) | {"groups": [_group(each, call.given["group_by"]) for each in found.groups]}
    marker, labels = call.marker, {job: _label(call.client, job) for job in {each.job for each in found.matches}}
    matches = [to_json(each) | {"runs": marker.runs(each.text), "label": labels[each.job]} for each in found.matches]
    return to_json(found) | {"matches": matches}


def _group(group: Group, field: str) -> dict[str, Any]:
    """Give a value as text, so that the page rounds no number, and the condition that finds its lines."""
    text = group.value if isinstance(group.value, str) else json.dumps(group.value)
    value = text if re.fullmatch(r"[\w./:-]+", text) else f'"{text}"'
    is_exact = field != "template" and "…" not in (text[:1], text[-1:])  # a long value has been cut
    where = shlex.quote(f"{field.removeprefix('.')}={value}") if is_exact else None
    return {"text": text, "count": group.count, "where": where}


def _label(client: Client, job: str) -> str:
    with suppress(ProckeepError):  # it has just been removed
        found = client.job(job)
        return shortened(found.name or command_text(found.command), _LONGEST_LABEL)
    return ""


def _send(call: PageCall) -> object:
    is_secret = bool(call.given.get("secret"))
    call.client.send(call.job, call.given.get("text"), secret=is_secret, max_wait=_SECRET_WAIT_S * is_secret)
    return {}


QUERIES: dict[str, Endpoint] = {
    "pulse": _pulse,
    "usage": lambda call: jobs.vitals(call.client, call.given.get("job")),
    "search": _search,
    "tests": _tests,
    "conversations": lambda call: call.client.conversations(everywhere=True, **call.some("limit")),
    "commands": _commands,
    "widths": lambda call: call.client.character_widths(),
    "jobs/{job:path}/lines": _lines,
    "jobs/{job:path}/text": lambda call: lines.texts(call.client, call.job, call.number("from"), call.number("to")),
    "jobs/{job:path}/why": lambda call: explanations.post_mortem(call.client, call.job),
    "jobs/{job:path}/diff": _diff,
    "jobs/{job:path}/usage": _usage,
    "jobs/{job:path}/events": lambda call: call.client.events(call.job),
    "jobs/{job:path}": lambda call: jobs.with_attempts(call.client, call.job),  # last: a fleet's id has a slash
}
ACTIONS: dict[str, Endpoint] = {
    "jobs/{job}/stop": lambda call: call.client.stop(call.job),
    "jobs/{job}/restart": lambda call: call.client.restart(call.job),
    "jobs/{job}/send": _send,
    "up": lambda call: call.client.up(**call.some("names", "workspace")),
    "down": lambda call: call.client.down(**call.some("names", "workspace")),
    "stop-abandoned": lambda call: call.client.stop(abandoned=True, everywhere=True),
}
