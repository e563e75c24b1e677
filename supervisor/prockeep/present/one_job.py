"""Brief answers about one job."""

import json
import sys
from dataclasses import replace
from datetime import datetime

from prockeep.model.jobs import Job
from prockeep.model.results.base import HELD_BY, Baseline, lack_of_json
from prockeep.model.results.pages import Page, Screen
from prockeep.model.results.replies import OneJob, Reply
from prockeep.model.results.reports import Status, Why
from prockeep.model.results.runs import Diff, Stacks, Usage
from prockeep.model.units import format_duration, format_size
from prockeep.present import live, phrases, states, verdicts
from prockeep.present.phrases import BriefAnswer, label, outcome, table
from prockeep.present.plots import columns
from prockeep.present.states import counted
from prockeep.text.markers import set_apart
from prockeep.text.printable import command_text, one_line, shortened

_WHILE_RUNNING = {
    "started": "started",
    "sent": "sent",
    "input": "waits for input",
    "matched": "matched, and runs on",
    "port": "listens on the port",
    "ready": "ready",
    "quiet": "quiet, and runs on",
    "idle": "idle",
    "not_ready": "no longer ready",
}
_LISTED_PROCESSES = 10
_LISTED_ERRORS = 8
_LONGEST_COMMAND = 80

NO_SAMPLES = "no samples: the first is taken within a second of a job's start"

_ROWS = 12


def _gap(result: Reply | Page | Screen | Why | Status | Diff) -> str | None:
    if result.job.recorded and result.dropped_bytes:
        return f"at least {result.dropped_bytes:,} bytes of its output are not stored"
    return phrases.gap(result.dropped_bytes, bool(result.job.host))


def reply(result: Reply) -> BriefAnswer:
    job, has_json = result.job, result.json_lines is not None and result.parsed_json is not None
    is_digest = result.shown_lines is not None and result.omitted_lines and not (has_json and not job.failed)
    lines = f"{result.shown_lines} of {(result.shown_lines or 0) + result.omitted_lines} lines"
    output = (verdicts.failure_counts(result.repeats) if result.repeats else "") + output_of(result)
    header = [
        f"{label(job)}: {what_happened(result)}",
        "it has this call's environment, not the one that it had" if result.environment == "caller" else None,
        phrases.hidden_failure(result.pipeline),
        *_of_findings(result, lines if is_digest else None),
        _gap(result),
        f"{result.unread_bytes} bytes of input are unread" if result.unread_bytes else None,
        _json_verdict(result),
        live.activity(result.activity),
        result.note,
        phrases.leftovers(job) or _next_step(result),
    ]
    if not has_json:
        return BriefAnswer(header, output)
    value = json.dumps(result.parsed_json, ensure_ascii=False, separators=(",", ":"))
    problems = "".join(f"{one_line(each)}\n" for each in result.schema_errors or ())
    return BriefAnswer(header, f"{value}\n{problems}{output if job.failed else ''}")


def _of_findings(result: Reply, lines: str | None) -> list[str | None]:
    if result.repeats:
        return [verdicts.runs_failed(result.repeats)]
    counts = phrases.findings(result.findings, result.job)
    return [counts or lines, *verdicts.header(result.verdict, result.job, result.last_good)]


def output_of(result: Reply) -> str:
    """Set a job's lookalike lines apart. In an excerpt or a digest, which hold our own markers, that is done."""
    has_markers = result.omitted_lines > result.skipped_lines or result.shown_lines is not None
    return result.output if has_markers else set_apart(result.output)


def what_happened(result: Reply) -> str:
    job = result.job
    if result.reason == "reused":
        return f"reused, {outcome(job)}"
    if result.reason == "not_ready" and HELD_BY in (result.note or ""):
        return "runs on, without that port"
    if job.state == "running" and result.reason in _WHILE_RUNNING:
        again = f", attempt {job.attempt}" if job.attempt > 1 and result.reason not in ("input", "sent") else ""
        return _WHILE_RUNNING[result.reason] + again
    if result.reason == "matched":
        return f"matched, then {outcome(job)}"
    return f"still {outcome(job)}" if job.state == "running" else outcome(job)


def _next_step(result: Reply) -> str | None:
    if result.reason == "deadline" and result.job.live:
        return None if result.note else live.advice(result.activity, result.job) or phrases.WAIT_AGAIN
    is_caught_up = result.reason in ("ended", "idle") and result.job.lines and not result.output
    return "no new output" if is_caught_up and result.json_lines is None else None


def _json_verdict(result: Reply) -> str | None:
    if result.json_candidates is None or result.job.live:
        return None
    if not result.json_lines:
        return lack_of_json(result.note)
    if result.schema_valid is None:
        return "found JSON, which could not be checked" if result.schema_errors else "found JSON"
    return f"its JSON {'fits' if result.schema_valid else 'does not fit'} the schema"


def one_job(result: OneJob) -> BriefAnswer:
    return BriefAnswer([f"{label(result.job)}: {outcome(result.job)}", result.note])


def page(result: Page) -> BriefAnswer:
    job, count = result.job, len(result.output.removesuffix("\n").split("\n"))
    last = result.first_line + count - 1
    if result.shown_lines is not None and (result.output or result.first_line <= job.lines):
        part = f"{result.shown_lines} of {counted(max(job.lines, result.shown_lines), 'line')}"
    elif not result.output:
        part = "no output there" if job.lines else "no output"
    else:
        part = f"lines {result.first_line}-{last} of {max(job.lines, last)}"
    more = f"more with `cursor={result.cursor}`" if result.more else None
    output = set_apart(result.output) if result.shown_lines is None else result.output
    return BriefAnswer([f"{label(job)}: {outcome(job)}", part, _gap(result), more], output)


def screen(result: Screen) -> BriefAnswer:
    place = f"screen of {result.rows}x{result.cols}, cursor at row {result.cursor_row}, column {result.cursor_col}"
    header = [f"{label(result.job)}: {states.in_short(result.job)}", place, _gap(result)]
    return BriefAnswer(header, set_apart(result.screen))


def why(result: Why) -> BriefAnswer:
    job = result.job
    took = "" if job.live or job.duration_s is None else f", after {phrases.duration(job.duration_s)}"
    has_peak = job.signal == "SIGKILL" and job.state == "killed"
    earlier_error = None if job.failed else result.main_error  # the digest is of the attempt after it
    header = [
        f"{label(job)}: {phrases.error(result.cause)}{took}",
        f"it said at line {earlier_error.line}: {one_line(earlier_error.text)}" if earlier_error else None,
        phrases.findings(result.findings, job),
        phrases.hidden_failure(result.pipeline),
        phrases.peak(result.peak_memory) if has_peak else None,
        live.activity(result.activity),
        phrases.trend(result.trend) if job.state != "exited" else None,
        *verdicts.header(result.verdict, job, result.last_good),
        _gap(result),
        phrases.leftovers(job) or live.advice(result.activity, job),
    ]
    return BriefAnswer(header, result.digest or "")


def status(result: Status) -> BriefAnswer:
    job = result.job
    of_service = [result.next_run and f"next run {phrases.due(result.next_run)}", *result.warnings]
    if result.why:
        explained = why(replace(result.why, verdict=result.verdict))
        return BriefAnswer([*explained.header, *of_service], f"{_command(job)}\n{explained.body}")
    header = [
        f"{label(job)}: {outcome(job)}",
        phrases.hidden_failure(result.pipeline),
        *verdicts.header(result.verdict, job),
        live.error_count(result.open_errors) if result.open_errors else None,
        f"PID {job.pid}" if job.live and job.pid else None,
        job.url,
        f"listens on {', '.join(map(str, result.ports))}" if result.ports else None,
        f"{result.cpu_percent:g}% CPU, {format_size(result.rss_bytes or 0)} in all"
        if result.cpu_percent is not None
        else None,
        phrases.trend(result.trend),
        "waits for input" if result.waiting_for_input else live.activity(result.activity),
        counted(job.lines, "line"),
        _gap(result),
        phrases.leftovers(job),
        *of_service,
    ]
    largest = sorted(result.processes, key=lambda each: -each.rss_bytes)[:_LISTED_PROCESSES]
    rows = [
        [str(each.pid), format_size(each.rss_bytes), shortened(" ".join(each.command), _LONGEST_COMMAND)]
        for each in result.processes
        if each in largest
    ]
    tree = table(["PID", "MEMORY", "PROCESS"], rows) if len(rows) > 1 or job.leftovers else ""
    if unlisted := len(result.processes) - len(rows):
        tree += f"[{unlisted} more]\n"
    tail = f"[its last lines]\n{set_apart(result.tail)}" if result.tail else ""
    errors = (
        ["[its open errors]", *live.error_lines(result.open_errors, _LISTED_ERRORS), ""] if result.open_errors else []
    )
    return BriefAnswer(header, f"{_command(job)}\n{tree}" + "\n".join(errors) + tail)


def _command(job: Job) -> str:
    return f"$ {shortened(one_line(command_text(job.command)), 2 * _LONGEST_COMMAND)}"


def diff(result: Diff) -> BriefAnswer:
    job, other, new = result.job, result.other, result.new_lines or 0
    subject, gap = f"{label(job)}: {states.in_short(job)}", _gap(result)
    if other is None:
        return BriefAnswer([subject, "no earlier run, so this is its digest", gap], result.output)
    lines = f"{result.shown_lines} of {counted(new, 'line')}" if new else "no line"
    is_own = (other.job, other.attempt) == (job.id, job.attempt)
    lines += " that it printed after it was ready" if is_own else f" that {phrases.run_name(other, job)} did not print"
    header = [subject, *(verdicts.changes(result.verdict, job) if result.verdict else ()), lines, _commits(other), gap]
    return BriefAnswer(header, _changed_files(other) + result.output)


def _commits(other: Baseline) -> str | None:
    if not other.commit_now:
        return None
    now = other.commit_now[: phrases.COMMIT_CHARS]
    if other.commit == other.commit_now:
        return f"same commit {now}"
    return f"commit {(other.commit or 'none')[: phrases.COMMIT_CHARS]} then, {now} now"


def _changed_files(other: Baseline) -> str:
    if other.changed_count is None:
        return "[git cannot compare the two commits here]\n" if other.commit_now else ""
    return f"[{one_line(phrases.files_changed(other, most_chars=sys.maxsize))}]\n"


def times_of(result: Usage) -> list[float]:
    return [datetime.fromisoformat(each.time).timestamp() for each in result.samples]


def usage(result: Usage) -> BriefAnswer:
    subject, samples = f"{phrases.label(result.job)}: {phrases.outcome(result.job)}", result.samples
    if not samples:
        return BriefAnswer([subject, NO_SAMPLES, phrases.peak(result.peak_memory)])
    times = times_of(result)
    series = [times, [each.cpu_percent for each in samples], [float(each.rss_bytes) for each in samples]]
    if is_summed_up := len(samples) > _ROWS:
        series = [columns(times, values, _ROWS) for values in series]
    rows = [
        [format_duration(round(at - times[0], 1)), f"{cpu:.0f}%", format_size(size)]
        for at, cpu, size in zip(*series, strict=True)
    ]
    count = f"{counted(len(samples), 'sample')} of its whole tree" + (
        ", as the peaks up to each time" if is_summed_up else ""
    )
    return BriefAnswer([subject, count, phrases.peak(result.peak_memory)], table(["AT", "CPU", "MEMORY"], rows))


def stacks(result: Stacks) -> BriefAnswer:
    count = counted(sum(each.stacks is not None for each in result.processes), "process", "processes")
    left_out = f"{result.omitted_processes} more were left out" if result.omitted_processes else None
    return BriefAnswer(
        [f"{label(result.job)}: {outcome(result.job)}", f"the stacks of {count}", left_out], stacks_text(result)
    )


def stacks_text(result: Stacks) -> str:
    sections = []
    for each in result.processes:
        title = "; ".join(filter(None, [f"{each.name} (PID {each.pid})", each.tool and f"by {each.tool}", each.note]))
        sections.append(f"[{one_line(title)}]\n{set_apart(each.stacks or '')}")
    return "".join(sections)
