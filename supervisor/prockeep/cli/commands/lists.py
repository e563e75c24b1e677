"""`ps`, `history`, `tests` and `events`."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from prockeep.cli import console, views
from prockeep.cli.declarations import argument, command, flags, job_argument, switch
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.present import phrases
from prockeep.text.printable import one_line

if TYPE_CHECKING:
    from prockeep.model.results.listings import Event, Jobs

_WATCH_INTERVAL_S = 1.0
_FASTEST_REDRAW_S = 0.2


@command(*flags(requests.Ps, "all", "everywhere"), switch("--watch", help="Keep the list up to date"), asks_fleet=True)
def ps(invocation: Invocation, watch: bool, **options: Any) -> None:
    """List the live jobs.

    \b
    Example:
      prockeep ps -a
    """
    with_workspace = bool(options["everywhere"] or invocation.db or invocation.fleet)
    none = "No jobs." if options["all"] else "No live jobs."

    def as_text(result: Jobs) -> str:
        return views.job_table(result, with_workspace=with_workspace, with_start=False, none=none)

    if not watch:
        result = invocation.client.ps(**options)
        return invocation.show(result, lambda: as_text(result))
    client, shown = invocation.new_client(reader=False), None
    for _ in client.iter_changes(_WATCH_INTERVAL_S):
        result = client.ps(**options)
        states = [(job.id, views.state(job)) for job in result.jobs]
        if os.isatty(1) and not invocation.json:
            lines = as_text(result).splitlines()[: max(1, (os.get_terminal_size(1).lines or 24) - 1)]
            console.write("\x1b[H" + "".join(f"\x1b[2K{line}\n" for line in lines) + "\x1b[J")
        elif states != shown:
            console.print_json_line(result) if invocation.json else console.write(as_text(result) + "\n")
        shown = states
        time.sleep(_FASTEST_REDRAW_S)
    return None


@command(
    *flags(requests.History, "name", "failed", "crashed", "since", "until_time", "before", "limit", "everywhere"),
    asks_fleet=True,
)
def history(invocation: Invocation, **options: Any) -> None:
    """List past and live jobs, newest first.

    \b
    Example:
      prockeep history --failed --since 12h
    """
    result = invocation.client.history(None, **options)
    with_workspace = bool(options["everywhere"] or invocation.db or invocation.fleet)
    invocation.show(result, lambda: views.job_table(result, with_workspace=with_workspace))


@command(argument("text", required=False), *flags(requests.TestsQuery, "limit", "everywhere"))
def tests(invocation: Invocation, text: str | None, **options: Any) -> None:
    """List the tests that have failed, and when each broke.

    With TEXT, it lists only those whose id holds that.

    \b
    Example:
      prockeep tests
      prockeep tests test_cart --json
    """
    invocation.show_as_brief(invocation.client.tests(text, **options))


@command(
    job_argument(required=False),
    *flags(requests.EventsQuery, "after", "limit", "everywhere"),
    switch("-f", "--follow", help="Go on as events come"),
    asks_fleet=True,
)
def events(invocation: Invocation, job: str | None, follow: bool, **options: Any) -> None:
    """List lifecycle events, in order.

    \b
    Example:
      prockeep events web
      prockeep events -f --json
    """
    if follow:
        for event in invocation.client.iter_events(job, **options):
            shown = _as_shown(invocation, event)
            console.print_json_line(shown) if invocation.json else console.write(_event_line(shown))
        return
    result = invocation.client.events(job, **options)
    result = replace(result, events=[_as_shown(invocation, event) for event in result.events])
    invocation.show(result, lambda: "".join(map(_event_line, result.events)))
    if result.dropped_events and invocation.is_for_people:
        console.note(f"prockeep: gap: {result.dropped_events:,} older events are no longer stored")
    if result.more and invocation.is_for_people:
        console.note("prockeep: there are more; page through them with --after")


def _as_shown(invocation: Invocation, event: Event) -> Event:
    """Convert the one time that an event's detail can hold: that of a scheduled run which was skipped."""
    if event.kind != "skipped" or not invocation.shows_local_times:
        return event
    return replace(event, detail=event.detail | {"what": views.with_local_time(event.detail["what"])})


def _event_line(event: Event) -> str:
    when, detail = console.paint(views.local_time(event.time), "dim"), one_line(phrases.event_detail(event))
    return f"{event.id:>5}  {when}  {event.job:<5} {event.kind:<14} {detail}".rstrip() + "\n"
