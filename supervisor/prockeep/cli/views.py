"""How jobs are shown to people, in more than one command."""

from __future__ import annotations

import re
from datetime import datetime
from typing import TYPE_CHECKING

from prockeep.cli.console import Cell, paint, table
from prockeep.home import expand_user
from prockeep.model.jobs import Job
from prockeep.model.units import format_duration
from prockeep.present import states
from prockeep.text.printable import command_text, one_line, printable

if TYPE_CHECKING:
    from prockeep.model.results.listings import Jobs

_COLOURS = {"good": "green", "waiting": "yellow", "bad": "red", "done": "dim"}


def state(job: Job) -> tuple[str, str]:
    """Give a job's state with what else there is to say, and its colour."""
    attempt = f"attempt {job.attempt}" if job.attempt > 1 or job.state == "backoff" else None
    said = ", ".join(filter(None, [states.readiness(job), attempt, *(each.text for each in states.remarks(job))]))
    return states.words(job) + (f" ({said})" if said else ""), _COLOURS[states.tone(job)]


def summary(job: Job) -> str:
    name = f" ({job.name})" if job.name else ""
    return printable(f"{job.id}{name} {state(job)[0]}" + (f": {job.error}" if job.error else ""))


def summaries(result: Jobs, none: str) -> str:
    lines = [summary(job) + (f" {one_line(job.url)}" if job.url else "") for job in result.jobs]
    lines += [
        f"{each.name} runs next at {local_time(each.next_run)}"
        if each.next_run
        else f"{each.name} is no longer scheduled"
        for each in result.schedules
    ]
    return "".join(f"{line}\n" for line in lines or [none])


def local_time(moment: str | None, timespec: str = "seconds") -> str:
    return datetime.fromisoformat(moment).astimezone().replace(tzinfo=None).isoformat(" ", timespec) if moment else "-"


def with_local_time(sentence: str) -> str:
    """Convert the UTC time that ends a sentence of the supervisor's, which does not know its caller's time zone."""
    return re.sub(r"(?<= )\d{4}-\d\d-\d\dT[\d:.]+Z$", lambda found: local_time(found[0]), sentence)


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(seconds)


def _with_tilde(path: str) -> str:
    own = expand_user("~/")
    return f"~/{path.removeprefix(own)}" if own and own != "/" and path.startswith(own) else path


def job_table(result: Jobs, *, with_workspace: bool, with_start: bool = True, none: str = "No jobs.") -> str:
    with_url = any(job.url for job in result.jobs)

    def row(job: Job) -> list[Cell]:
        when: list[Cell] = [local_time(job.started_at)] if with_start else []
        where: list[Cell] = [_with_tilde(job.workspace)] if with_workspace else []
        named: list[Cell] = [job.id, job.name or "-", state(job), str(job.pid or "-")]
        url: list[Cell] = [job.url or "-"] if with_url else []
        return [*named, *when, duration(job.duration_s), *url, *where, command_text(job.command)]

    when, where = ["STARTED"] if with_start else [], ["WORKSPACE"] if with_workspace else []
    headings = ["ID", "NAME", "STATE", "PID", *when, "TIME", *["URL"] * with_url, *where, "COMMAND"]
    text = table(headings, [row(job) for job in result.jobs]) if result.jobs else f"{none}\n"
    if result.more:
        text += paint(f"There are more: --before {result.jobs[-1].id}", "dim") + "\n"
    if result.elsewhere:
        count = f"{result.elsewhere} live job{'s' * (result.elsewhere > 1)}"
        text += paint(f"{count} in other workspaces: --everywhere", "dim") + "\n"
    if abandoned := sum(job.abandoned for job in result.jobs) + result.abandoned_elsewhere:
        text += paint(f"{abandoned} abandoned: prockeep stop --abandoned", "dim") + "\n"
    return text
