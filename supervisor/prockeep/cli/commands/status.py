"""`status`, `why` and `stacks`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from prockeep.cli import views
from prockeep.cli.console import Cell, paint, table
from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.jobs import Job
from prockeep.model.results.reports import Status, Why
from prockeep.model.units import format_size
from prockeep.present import live, phrases, states
from prockeep.text.printable import command_text, one_line, printable

if TYPE_CHECKING:
    from prockeep.model.results.briefing import Briefing
    from prockeep.model.results.verdicts import Verdict

_LISTED_ATTEMPTS = 5
_LISTED_ERRORS = 20


@command(job_argument(required=False), *flags(requests.StatusQuery, "max_chars", "everywhere"), asks_fleet=True)
def status(invocation: Invocation, job: str | None, **options: Any) -> None:
    """Show one job in detail, or give a briefing on the workspace.

    For a JOB, it shows the processes, ports, CPU, memory and last output. With no JOB, it shows the services, the jobs,
    and the failures that no later run has fixed.

    \b
    Example:
      prockeep status
      prockeep status web
    """
    if job is None:
        briefing = invocation.client.status(None, everywhere=options["everywhere"])
        invocation.show(briefing, lambda: _briefing_text(briefing, bool(options["everywhere"])))
    else:
        result = invocation.client.status(job, **options)
        invocation.show(result, lambda: _status_text(result))


@command(job_argument(), *flags(requests.WhyQuery, "max_chars", "everywhere"), asks_fleet=True)
def why(invocation: Invocation, job: str, **options: Any) -> None:
    """Say how and why a job ended, with its error lines.

    \b
    Example:
      prockeep why j7
    """
    result = invocation.client.why(job, **options)
    invocation.show(result, lambda: _why_text(result))


@command(job_argument(), *flags(requests.StacksQuery, "max_chars"))
def stacks(invocation: Invocation, job: str, **options: Any) -> None:
    """Print the stacks of a live job's threads, and leave it running.

    It uses py-spy for Python, jcmd for Java, and gdb for all else.

    \b
    Example:
      prockeep stacks web
    """
    from prockeep.present.one_job import stacks_text

    result = invocation.client.stacks(job, **options)
    invocation.show(result, lambda: printable(stacks_text(result)))


def _briefing_text(result: Briefing, with_workspace: bool) -> str:
    from prockeep.present.briefing import open_errors, services, unfixed

    parts = [result.note and f"{one_line(result.note)}\n", services(result, with_workspace)]
    parts += [
        views.job_table(result, with_workspace=with_workspace),
        open_errors(result),
        unfixed(result, with_workspace),
    ]
    return "\n".join(filter(None, parts))


def _facts(facts: Mapping[str, object]) -> str:
    return "".join(
        f"  {paint(f'{name:<10}', 'dim')} {one_line(str(value))}\n" for name, value in facts.items() if value
    )


def _verdict(verdict: Verdict | None, job: Job) -> str:
    from prockeep.present import verdicts

    return "; ".join(filter(None, verdicts.header(verdict, job)))


def _section(title: str, body: str) -> str:
    return f"\n{paint(title, 'bold')}\n{body}" if body else ""


def _headline(job: Job) -> str:
    return f"{paint(job.id, 'bold')}{f' ({one_line(job.name)})' if job.name else ''} {paint(*views.state(job))}\n"


def _errors(why: Why) -> str:
    width = max((len(str(error.line)) for error in why.errors), default=0)
    return "".join(
        f"{error.line:>{width}}: {printable(error.text)}" + (f"  [{error.count} times]\n" if error.count > 1 else "\n")
        for error in why.errors
    ) + (f"[{why.omitted_errors} more are left out]\n" if why.omitted_errors else "")


def _status_text(status: Status) -> str:
    job = status.job
    fate = "not in the fleet" if job.host else "dropped"
    facts = {
        "command": command_text(job.command),
        "directory": job.cwd,
        "pid": job.pid,
        "started": job.started_at and f"{views.local_time(job.started_at)}, for {views.duration(job.duration_s)}",
        "cause": status.why.cause if status.why else job.error,
        "verdict": _verdict(status.verdict, job),
        "cpu": status.cpu_percent is not None and f"{status.cpu_percent:g}%",
        "memory": status.rss_bytes and f"{format_size(status.rss_bytes)} in its whole tree",
        "activity": live.activity(status.activity),
        "trend": phrases.trend(status.trend),
        "url": job.url,
        "ports": ", ".join(map(str, status.ports)),
        "next run": status.next_run and views.local_time(status.next_run),
        "warning": "; ".join(status.warnings),
        "input": status.waiting_for_input and "it waits for input",
        "output": f"{job.lines:,} lines" + (f"; {status.dropped_bytes:,} bytes {fate}" if status.dropped_bytes else ""),
    }
    processes: list[list[Cell]] = [
        [str(each.pid), str(each.ppid), each.state, format_size(each.rss_bytes), " ".join(each.command)]
        for each in status.processes
    ]
    attempts: list[list[Cell]] = [
        [
            str(each.number),
            views.local_time(each.started_at),
            views.duration(each.duration_s),
            str(each.first_line),
            states.words(each),
        ]
        for each in status.attempts[-_LISTED_ATTEMPTS:]
    ]
    errors = live.error_lines(status.open_errors, _LISTED_ERRORS) if status.open_errors else []
    return (
        _headline(job)
        + _facts(facts)
        + ("\n" + table(["PID", "PPID", "S", "MEMORY", "PROCESS"], processes) if processes else "")
        + ("\n" + table(["ATTEMPT", "STARTED", "TIME", "FROM LINE", "STATE"], attempts) if len(attempts) > 1 else "")
        + _section("Open errors", "".join(f"{line}\n" for line in errors))
        + _section("Last output", printable(status.tail))
    )


def _why_text(why: Why) -> str:
    fate = "are not in the fleet" if why.job.host else "were dropped"
    facts = {
        "cause": why.cause,
        "error": why.main_error and why.main_error.text,
        "verdict": _verdict(why.verdict, why.job),
        "command": command_text(why.job.command),
        "ended": why.job.ended_at and views.local_time(why.job.ended_at),
        "duration": why.duration_s is not None and views.duration(why.duration_s),
        "memory": phrases.peak(why.peak_memory),
        "activity": "; ".join(filter(None, [live.activity(why.activity), live.advice(why.activity, why.job)])),
        "trend": phrases.trend(why.trend),
        "gap": why.dropped_bytes and f"{why.dropped_bytes:,} bytes of its output {fate}",
    }
    return (
        _headline(why.job)
        + _facts(facts)
        + _section("Errors", _errors(why))
        + _section("Last output", printable(why.tail))
    )
