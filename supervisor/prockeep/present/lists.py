"""Brief answers that list jobs, events, lines or groups."""

import json
from collections.abc import Mapping, Sequence
from itertools import accumulate, takewhile
from typing import Any

from prockeep.model.requests import DEFAULT_MAX_CHARS
from prockeep.model.results.listings import Events, Jobs, Removed
from prockeep.model.results.pages import Line
from prockeep.model.results.searches import Count, Groups, Match, SearchResult
from prockeep.present import phrases
from prockeep.present.phrases import BriefAnswer, ago, command, label, state_with_notes, table
from prockeep.present.states import counted
from prockeep.text.printable import shortened

_NAMED_IN_HEADER = 20


def _fitting(rows: Sequence[list[str]], arguments: Mapping[str, Any]) -> int:
    """Return how many rows fit a reply. A caller who gave a limit gets them all."""
    sizes = accumulate(sum(len(cell) + 4 for cell in row) for row in rows)
    return len(rows) if arguments.get("limit") else len(list(takewhile(DEFAULT_MAX_CHARS.__ge__, sizes)))


def jobs(result: Jobs, verb: str, arguments: Mapping[str, Any]) -> BriefAnswer:
    if verb in ("stop", "down") and len(result.jobs) == 1 and not result.schedules:
        (job,) = result.jobs
        is_forced = (job.state, job.signal) == ("stopped", "SIGKILL") and not arguments.get("signal")
        return BriefAnswer(
            [f"{label(job)}: {phrases.outcome(job)}", "it needed KILL" if is_forced else None, result.note]
        )
    listed = result.jobs if verb == "history" else sorted(result.jobs, key=lambda job: not (job.live or job.leftovers))
    with_place = arguments.get("everywhere") or len({job.workspace for job in listed}) > 1
    rows = [
        [
            job.id,
            job.name or "",
            state_with_notes(job),
            "" if job.duration_s is None else phrases.duration(job.duration_s),
            "" if verb in ("stop", "down") else ago(job.ended_at),
            job.url or "",
            job.workspace if with_place else "",
            command(job),
        ]
        for job in listed
    ]
    count, more = _fitting(rows, arguments), None
    if verb == "history" and count and (result.more or count < len(rows)):
        more = f"more with `before={listed[count - 1].id}`"
    elif count < len(rows):
        more = f"{len(rows) - count} are not listed"
    elsewhere = phrases.elsewhere(result, arguments.get("everywhere"))
    schedules = [
        f"{each.name} runs {phrases.due(each.next_run)}" if each.next_run else f"{each.name} is no longer scheduled"
        for each in result.schedules
    ]
    header = [counted(len(rows), "job"), more, *schedules, elsewhere, phrases.abandoned(result), result.note]
    return BriefAnswer(
        header, table(["ID", "NAME", "STATE", "TIME", "AGO", "URL", "WORKSPACE", "COMMAND"], rows[:count])
    )


def removed(result: Removed) -> BriefAnswer:
    ids = result.removed
    named = ", ".join(ids) if 0 < len(ids) <= _NAMED_IN_HEADER else counted(len(ids), "job")
    return BriefAnswer([f"removed {named}", result.note])


def events(result: Events, arguments: Mapping[str, Any]) -> BriefAnswer:
    rows = [[str(each.id), ago(each.time), each.job, each.kind, phrases.event_detail(each)] for each in result.events]
    goes_forward = arguments.get("after") is not None
    count = _fitting(rows if goes_forward else rows[::-1], arguments)
    shown, more = rows[:count] if goes_forward else rows[len(rows) - count :], None
    if shown and (result.more or count < len(rows)):
        more = f"more with `after={shown[-1][0]}`" if goes_forward else "earlier ones from `after=0`"
    gap = f"{result.dropped_events} older ones are no longer stored" if result.dropped_events else None
    return BriefAnswer([counted(len(shown), "event"), more, gap], table(["ID", "AGO", "JOB", "KIND", "DETAIL"], shown))


def lines(merged: list[Line], dropped_bytes: int, in_fleet: bool) -> BriefAnswer:
    rows = [[f"{line.name or line.job} | {shortened(line.text, 500)}\n"] for line in merged]
    shown = rows[len(rows) - _fitting(rows[::-1], {}) :]
    header = [f"the last {counted(len(shown), 'line')}", phrases.gap(dropped_bytes, in_fleet)]
    return BriefAnswer(header, "".join(row[0] for row in shown))


def grep_lines(matches: list[Match]) -> list[tuple[str, str, int, str] | None]:
    """List each line once, as its job, a colon for a match or a dash, its number and its text. None is a break."""
    found: dict[tuple[str, int], tuple[str, str]] = {}
    for match in matches:
        for line, text in enumerate([*match.before, match.text, *match.after], start=match.line - len(match.before)):
            found.setdefault((match.job, line), ("-", text))
        found[match.job, match.line] = (":", match.text)
    listed: list[tuple[str, str, int, str] | None] = []
    for (job, line), (mark, text) in found.items():
        if len(found) > len(matches) and listed and (job, line - 1) not in found:
            listed.append(None)
        listed.append((job, mark, line, text))
    return listed


def search(result: SearchResult, in_fleet: bool) -> BriefAnswer:
    more = f"more with `cursor={result.cursor}`" if result.more else None
    body = "".join("{0}{1}{2}{1}{3}\n".format(*line) if line else "--\n" for line in grep_lines(result.matches))
    return BriefAnswer(
        [counted(len(result.matches), "match", "matches"), more, phrases.gap(result.dropped_bytes, in_fleet)], body
    )


def count(result: Count, in_fleet: bool) -> BriefAnswer:
    return BriefAnswer([counted(result.count, "line"), phrases.gap(result.dropped_bytes, in_fleet)])


def groups(result: Groups, in_fleet: bool) -> BriefAnswer:
    rows = [
        [str(each.count), each.value if isinstance(each.value, str) and each.value else json.dumps(each.value)]
        for each in result.groups
    ]
    total = counted(len(rows) + result.omitted_groups, "group")
    header = [
        f"the largest {len(rows)} of {total}" if result.omitted_groups else total,
        phrases.gap(result.dropped_bytes, in_fleet),
    ]
    return BriefAnswer(header, table(["COUNT", "VALUE"], rows))
