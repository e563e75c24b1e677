"""Results as text for people."""

import os
from collections.abc import Mapping

from prockeep.cli.console import Cell, paint, table
from prockeep.model.jobs import Attempt, Event, Job
from prockeep.model.replies import Jobs, Status, Trend, Why
from prockeep.model.states import has_failed
from prockeep.model.units import format_duration, format_size
from prockeep.text.printable import command_text, one_line, printable

_LISTED_ATTEMPTS = 5


def ending(run: Job | Attempt) -> str:
    if run.state == "exited":
        return f"exited {run.exit_code}"
    return f"killed {run.signal}" if run.state == "killed" else run.state


def state(job: Job) -> tuple[str, str]:
    notes = {
        "crash loop": job.crash_loop,
        "ready" if job.ready else "not ready": job.ready or (job.ready is False and job.state == "running"),
        f"attempt {job.attempt}": job.attempt > 1 or job.state == "backoff",
        f"{job.leftovers} left over": job.leftovers,
        f"{job.crashes} crashed": job.crashes > (has_failed(job.state, job.exit_code) and not job.live),
        "abandoned": job.abandoned,
    }
    said = ", ".join(note for note, applies in notes.items() if applies)
    return ending(job) + (f" ({said})" if said else ""), _colour(job)


def _colour(job: Job) -> str:
    if has_failed(job.state, job.exit_code) or job.crash_loop:
        return "red"
    if job.state == "running":
        return "green"
    return "yellow" if job.live else "dim"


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


def local_time(moment: str | None) -> str:
    from datetime import datetime

    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else "-"


def _duration(seconds: float | None) -> str:
    return "-" if seconds is None else format_duration(seconds)


def job_table(result: Jobs, with_start: bool, with_workspace: bool, none: str) -> str:
    with_url = any(job.url for job in result.jobs)

    def row(job: Job) -> list[Cell]:
        when: list[Cell] = [local_time(job.started_at)] if with_start else []
        where: list[Cell] = [job.workspace.replace(os.path.expanduser("~/"), "~/", 1)] if with_workspace else []
        named: list[Cell] = [job.id, job.name or "-", state(job), str(job.pid or "-")]
        url: list[Cell] = [job.url or "-"] if with_url else []
        return [*named, *when, _duration(job.duration_s), *url, *where, command_text(job.command)]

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


def ps_table(result: Jobs, with_ended: bool, with_workspace: bool) -> str:
    return job_table(result, False, with_workspace, "No jobs." if with_ended else "No live jobs.")


def _facts(facts: Mapping[str, object]) -> str:
    return "".join(
        f"  {paint(f'{name:<10}', 'dim')} {one_line(str(value))}\n" for name, value in facts.items() if value
    )


def _section(title: str, body: str) -> str:
    return f"\n{paint(title, 'bold')}\n{body}" if body else ""


def _headline(job: Job) -> str:
    return f"{paint(job.id, 'bold')}{f' ({one_line(job.name)})' if job.name else ''} {paint(*state(job))}\n"


def _errors(why: Why) -> str:
    width = max((len(str(error.line)) for error in why.errors), default=0)
    return "".join(
        f"{error.line:>{width}}: {printable(error.text)}" + (f"  [{error.count} times]\n" if error.count > 1 else "\n")
        for error in why.errors
    ) + (f"[{why.omitted_errors} more are left out]\n" if why.omitted_errors else "")


def _trend(found: Trend | None) -> str | None:
    from prockeep.brief import phrases

    return phrases.trend(found)


def status_text(status: Status) -> str:
    job = status.job
    facts = {
        "command": command_text(job.command),
        "directory": job.cwd,
        "pid": job.pid,
        "started": job.started_at and f"{local_time(job.started_at)}, for {_duration(job.duration_s)}",
        "cause": status.why.cause if status.why else job.error,
        "cpu": status.cpu_percent is not None and f"{status.cpu_percent:g}%",
        "memory": status.rss_bytes and format_size(status.rss_bytes),
        "trend": _trend(status.trend),
        "url": job.url,
        "ports": ", ".join(map(str, status.ports)),
        "next run": status.next_run and local_time(status.next_run),
        "warning": "; ".join(status.warnings),
        "input": status.waiting_for_input and "it waits for input",
        "output": f"{job.lines:,} lines"
        + (f"; {status.dropped_bytes:,} bytes dropped" if status.dropped_bytes else ""),
    }
    processes: list[list[Cell]] = [
        [str(each.pid), str(each.ppid), each.state, format_size(each.rss_bytes), " ".join(each.command)]
        for each in status.processes
    ]
    attempts: list[list[Cell]] = [
        [str(each.number), local_time(each.started_at), _duration(each.duration_s), str(each.first_line), ending(each)]
        for each in status.attempts[-_LISTED_ATTEMPTS:]
    ]
    return (
        _headline(job)
        + _facts(facts)
        + ("\n" + table(["PID", "PPID", "S", "MEMORY", "PROCESS"], processes) if processes else "")
        + ("\n" + table(["ATTEMPT", "STARTED", "TIME", "FROM LINE", "STATE"], attempts) if len(attempts) > 1 else "")
        + _section("Last output", printable(status.tail))
    )


def why_text(why: Why) -> str:
    facts = {
        "cause": why.cause,
        "command": command_text(why.job.command),
        "ended": why.job.ended_at and local_time(why.job.ended_at),
        "duration": why.duration_s is not None and _duration(why.duration_s),
        "memory": why.peak_rss_bytes and f"{format_size(why.peak_rss_bytes)} at its peak",
        "trend": _trend(why.trend),
        "gap": why.dropped_bytes and f"{why.dropped_bytes:,} bytes of its output were dropped",
    }
    return (
        _headline(why.job)
        + _facts(facts)
        + _section("Errors", _errors(why))
        + _section("Last output", printable(why.tail))
    )


def event_line(event: Event) -> str:
    detail = " ".join(f"{name}={value}" for name, value in event.detail.items())
    when = paint(local_time(event.time), "dim")
    return f"{event.id:>5}  {when}  {event.job:<5} {event.kind:<14} {one_line(detail)}".rstrip() + "\n"
