"""The phrases and tables of which the brief form is made."""

from __future__ import annotations

import time
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from prockeep.model.jobs import Job
from prockeep.model.limits import STEADY_MEMORY
from prockeep.model.units import format_age, format_duration, format_size
from prockeep.present import states
from prockeep.present.states import counted
from prockeep.text.printable import command_text, one_line, shortened

if TYPE_CHECKING:
    from prockeep.model.results.base import Baseline, FindingCounts
    from prockeep.model.results.listings import Event, Jobs
    from prockeep.model.results.reports import PeakMemory, Trend

WAIT_AGAIN = "`wait` gives what comes next"
HIDDEN_FAILURE = "its output shows failures"  # of a job that has exited 0
COMMIT_CHARS = 8

_LONGEST_COMMAND = 70
_LONGEST_ERROR = 300
_LONGEST_NAMES = 45

_WIDEST_PADDING = 24  # one long cell does not widen every row


def label(job: Job) -> str:
    return label_of(job.id, job.name)


def label_of(job: str, name: str | None) -> str:
    return f"{job} {name}" if name else job


def state_with_notes(job: Job) -> str:
    return ", ".join([states.in_short(job), *(each.text for each in states.remarks(job))])


def command(job: Job) -> str:
    return shortened(command_text(job.command), _LONGEST_COMMAND)


def outcome(job: Job) -> str:
    """Say how a job stands, for how long it has run, and what error it met."""
    text = states.in_short(job)
    if job.duration_s is not None and job.state not in ("backoff", "failed_to_start", "lost"):
        text += f" {'for' if job.live else 'after'} {duration(job.duration_s)}"
    if job.attempt > 1:
        text += f", attempt {job.attempt}"
    if job.abandoned:
        text += ", abandoned"
    return f"{text}: {error(job.error)}" if job.error else text


def duration(seconds: float) -> str:
    return format_duration(round(seconds) if seconds >= 10 else seconds)


def ago(moment: str | None) -> str:
    return format_age(datetime.fromisoformat(moment).timestamp()) if moment else ""


def due(moment: str) -> str:
    return f"in {duration(max(1, round(datetime.fromisoformat(moment).timestamp() - time.time())))}"


def error(text: str) -> str:
    return shortened(one_line(text), _LONGEST_ERROR)


def leftovers(job: Job) -> str | None:
    return f"left {counted(job.leftovers, 'process', 'processes')} running: `stop` ends that" if job.leftovers else None


def gap(dropped_bytes: int, in_fleet: bool = False) -> str | None:
    """Say how much output is missing. What the fleet lacks may never have been sent to it."""
    fate = "not in the fleet" if in_fleet else "no longer stored"
    return f"{dropped_bytes:,} bytes are {fate}" if dropped_bytes else None


def trend(found: Trend | None) -> str | None:
    if found is None:
        return None
    sizes, span = found.rss_bytes, duration(found.duration_s)
    if max(sizes) <= STEADY_MEMORY * min(sizes):
        return f"its tree's memory steady at {format_size(sizes[-1])} for {span}, with {found.cpu_percent:.0f}% CPU"
    verb = "climbed" if sizes[-1] > STEADY_MEMORY * sizes[0] else "went"
    return (
        f"its tree's memory {verb} {' → '.join(map(format_size, sizes))} in {span}, with {found.cpu_percent:.0f}% CPU"
    )


def peak(found: PeakMemory | None) -> str | None:
    if found is None:
        return None
    covered = "its whole tree" if found.covers == "tree" else "its largest process"
    return f"{format_size(found.rss_bytes)} at its peak, in {covered}"


def elsewhere(result: Jobs, is_everywhere: object) -> str | None:
    return (
        f"{result.elsewhere} live in other workspaces: `everywhere`" if result.elsewhere and not is_everywhere else None
    )


def abandoned(result: Jobs) -> str | None:
    count = sum(job.abandoned for job in result.jobs) + result.abandoned_elsewhere
    return f"{count} abandoned: `stop` with `abandoned` ends {'it' if count == 1 else 'them'}" if count else None


def event_detail(event: Event) -> str:
    return " ".join(f"{name}={value}" for name, value in event.detail.items())


def run_name(other: Baseline, job: Job) -> str:
    return f"attempt {other.attempt}" if other.job == job.id else other.job


def files_changed(other: Baseline, since: str = "", most_chars: int = _LONGEST_NAMES) -> str:
    """Count the files that have changed since another run, and name as many as are short."""
    count = other.changed_count
    if count is None or (other.changes_are_partial and not count):
        return f"which files changed{since} is unknown"
    at_least = "at least " * other.changes_are_partial
    return (
        f"{at_least}{counted(count, 'file')} changed{since}{file_names(other.changed_files or [], count, most_chars)}"
    )


def file_names(paths: list[str], count: int, most_chars: int = _LONGEST_NAMES) -> str:
    """Name files after a colon: by their paths, else without their folders, and else only the first few."""
    names = paths if len(", ".join(paths)) <= most_chars else [path.rpartition("/")[2] for path in paths]
    fitting = [name for at, name in enumerate(names, 1) if len(", ".join(names[:at])) <= most_chars]
    return ": " + ", ".join(fitting + [f"{count - len(fitting)} more"] * (count > len(fitting))) if fitting else ""


def last_passed(other: Baseline | None, job: Job) -> str | None:
    if other is None:
        return None
    changes = "" if other.changed_count is None else f", {files_changed(other, ' since')}"
    return f"last {'passed' if job.ready is None else 'ready'} as {run_name(other, job)}{changes}"


def findings(counts: FindingCounts | None, job: Job) -> str | None:
    """Count the failed tests and the errors. Warnings are counted for a job that has nothing worse."""
    if counts is None:
        return None
    if not (failures := counts.failed + counts.errors):
        return None if job.failed else counted(counts.warnings, "warning")
    parts = [f"{counts.failed} failed"] * bool(counts.failed) + [counted(counts.errors, "error")] * bool(counts.errors)
    return ", ".join([*parts, counted(counts.causes, "cause")] if counts.causes and failures > 1 else parts)


def hidden_failure(pipeline: list[int] | None) -> str | None:
    """Name the stages of a pipeline that failed, though its last stage passed."""
    stages = [(number, status) for number, status in enumerate(pipeline or (), 1) if status not in (0, 141)]
    failures = (f"{'the first stage' if n == 1 else f'stage {n}'} exited {status}" for n, status in stages)
    return f"in a pipeline, {' and '.join(failures)}" if stages else None


class BriefAnswer(NamedTuple):
    header: list[str | None]  # its parts, with None for each that does not apply
    body: str = ""


def table(headings: list[str], rows: list[list[str]]) -> str:
    """Align the columns, and leave out each that is empty in all rows."""
    cells = [headings, *([one_line(cell) for cell in row] for row in rows)]
    used = [index for index in range(len(headings)) if any(row[index] for row in cells[1:])]
    widths = [min(_WIDEST_PADDING, max(len(row[index]) for row in cells)) for index in used]
    lines = (
        " ".join((row[index] or "-").ljust(width) for index, width in zip(used, widths, strict=True)) for row in cells
    )
    return "".join(line.rstrip() + "\n" for line in lines) if rows else ""
