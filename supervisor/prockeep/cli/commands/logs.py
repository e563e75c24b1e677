"""`logs`."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from prockeep.cli import console, views
from prockeep.cli.declarations import command, flags, job_argument, switch
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.wire import to_json

if TYPE_CHECKING:
    from prockeep.model.results.pages import Line

_NAME_COLOURS = ("cyan", "green", "yellow", "blue", "magenta")


@command(
    job_argument(repeats=True),
    *flags(requests.Read, "tail", "from_line", "cursor", "stream", "attempt", "since", "until_time", "timestamps"),
    *flags(requests.Read, "max_chars", "digest", "everywhere"),
    switch("-f", "--follow", help="Go on until the job ends"),
    switch("--raw", help="The exact bytes"),
    asks_fleet=True,
)
def logs(invocation: Invocation, job: tuple[str, ...], follow: bool, raw: bool, **options: Any) -> None:
    """Print the output of one job, or of several merged by time.

    With no JOB, it merges all of the workspace's jobs. --timestamps gives local time on a terminal, and UTC in a
    pipe, in a file and in JSON.

    \b
    Example:
      prockeep logs web -n 50 -f
      prockeep logs j7 --digest
      prockeep logs --since 10m --timestamps
    """
    if raw and (len(job) != 1 or invocation.json or options["timestamps"]):
        raise bad_argument("--raw gives one job's exact bytes", "name one job, without --json or --timestamps")
    if options["max_chars"] and (len(job) != 1 or raw or (follow and not invocation.json)):
        raise bad_argument("--max-chars sizes one page of one job", "name one job, without --raw or -f")
    if options["digest"] and (len(job) != 1 or raw or follow):
        raise bad_argument("--digest sums up one job", "name one job, without --raw or -f")
    is_brief = invocation.brief and not (raw or follow)
    if len(job) == 1 and invocation.json:
        return _print_json_pages(invocation, job[0], follow, options)
    if len(job) == 1 and (options["max_chars"] or options["digest"] or is_brief):
        return _print_page(invocation, job[0], options)
    client, timestamps = invocation.client, options.pop("timestamps")
    del options["max_chars"], options["digest"]
    if is_brief or (invocation.json and not follow):
        _print_last_lines(invocation, job, timestamps, options)
    elif len(job) == 1 and not timestamps:
        for part in client.iter_output(job[0], raw=raw, follow=follow, on_gap=invocation.note_gap, **options):
            console.write_bytes(part) if raw else console.write(console.job_text(part))
    else:
        lines = client.iter_lines(job, follow=follow, on_gap=invocation.note_gap, **options)
        _print_lines(invocation, lines, len(job) != 1, timestamps)
    return None


def _stamp(invocation: Invocation, moment: str) -> str:
    return views.local_time(moment, "milliseconds") if invocation.shows_local_times else moment


def _print_page(invocation: Invocation, job: str, options: dict[str, Any]) -> None:
    page = invocation.client.logs(job, **options)
    if options["timestamps"]:  # then the first word of every line is prockeep's, and all that follows is the job's
        page = replace(page, output=re.sub(r"(?m)^\S+", lambda found: _stamp(invocation, found[0]), page.output))
    if page.dropped_bytes and invocation.is_for_people:
        invocation.note_gap(page.job.id, page.dropped_bytes)
    invocation.show(page, lambda: console.job_text(page.output))


def _print_json_pages(invocation: Invocation, job: str, follow: bool, options: dict[str, Any]) -> None:
    client = invocation.client
    page = client.logs(job, **options)
    console.print_json_line(page) if follow else console.print_json(page)
    changes = client.iter_changes()
    while follow and (page.more or (page.job.live and not (page.stale or invocation.db))):
        if not page.more:
            next(changed for changed in changes if changed is None or page.job.id in changed)
        options.update(tail=None, from_line=None, cursor=page.cursor)
        page = client.logs(page.job.id, **options)
        if page.output or page.notices or not page.job.live:
            console.print_json_line(page)


def _print_last_lines(invocation: Invocation, jobs: tuple[str, ...], timestamps: bool, options: dict[str, Any]) -> None:
    """Give merged lines as one answer, in JSON or the brief form."""
    from prockeep.present import lists
    from prockeep.present.audience import notice_lines

    gaps: list[int] = []
    if not any(options[name] for name in ("tail", "since", "until_time")):
        options["tail"] = requests.DEFAULT_TAIL
    lines = list(invocation.client.iter_lines(jobs, on_gap=lambda _, size: gaps.append(size), **options))
    if invocation.json:
        return invocation.show({"lines": to_json(lines), "dropped_bytes": sum(gaps)}, str)
    if timestamps:
        lines = [replace(line, text=f"{_stamp(invocation, line.time)} {line.text}") for line in lines]
    if not (invocation.db or invocation.fleet):
        console.write(notice_lines(invocation.client.notices().notices))
    return invocation.show(lists.lines(lines, sum(gaps), invocation.fleet), str)


def _print_lines(invocation: Invocation, lines: Iterator[Line], with_names: bool, timestamps: bool) -> None:
    width = 0
    for line in lines:
        if invocation.json:
            console.print_json_line(line)
            continue
        name = line.name or line.job
        width = max(width, len(name))
        label = console.paint(f"{name:<{width}} | ", _NAME_COLOURS[zlib.crc32(name.encode()) % len(_NAME_COLOURS)])
        stamp = console.paint(f"{_stamp(invocation, line.time)} ", "dim") if timestamps else ""
        console.write(f"{label if with_names else ''}{stamp}{console.job_text(line.text)}\n")
