"""The words for what a live job does, and for the errors that it has printed."""

import json
import re

from prockeep.model.jobs import Job
from prockeep.model.results.reports import Activity, OpenError, OpenErrors
from prockeep.present.phrases import ago, duration
from prockeep.present.states import counted
from prockeep.text.printable import one_line, shortened

_SILENT_S, _LONG_SILENCE_S = 0.3, 20
_LONGEST_QUOTATION = 160
_LONGEST_NAME = 80
_PLAIN_PLACE = re.compile(r"[\w@~+./()\[\]-]+:\d+")


def activity(found: Activity | None) -> str | None:
    if found is None:
        return None
    silence = f"silent for {duration(found.silent_s)}" if found.silent_s >= _SILENT_S else "it prints"
    if found.is_computing:
        return f"{silence}, computing with {found.cpu_percent:.0f}% CPU"
    state = "is paused" if found.is_paused else found.waits_for and f"waits for {found.waits_for}"
    if state and found.others_wait_for:
        state += f", and in other threads for {' and '.join(found.others_wait_for)}"
    if found.child:
        state = f"waits for its child {one_line(found.child)}" + (f", which {state}" if state else "")
    return ", ".join(filter(None, [silence, f"{'little' if found.cpu_percent else 'no'} CPU", state]))


def advice(found: Activity | None, job: Job) -> str | None:
    """Point to the stacks of a job that may hang: one that is blocked for good, or has been silent for long."""
    if not found or found.silent_s < _SILENT_S or found.waits_for == "input":
        return None
    is_locked = "lock" in (found.waits_for or "") and not found.others_wait_for
    return f"`prockeep stacks {job.id}` shows where it is" if is_locked or found.silent_s >= _LONG_SILENCE_S else None


def _quoted(text: str, limit: int) -> str:
    """Quote a job's text so that nothing in it can end the quotation, or the line."""
    return one_line(json.dumps(shortened(text, limit), ensure_ascii=False))


def quotation(error: OpenError) -> str:
    place = error.place and shortened(error.place, 2 * _LONGEST_NAME, around=len(error.place))
    at = f" at {place if _PLAIN_PLACE.fullmatch(place) else _quoted(place, len(place))}" if place else ""
    test = f" in the test {_quoted(error.test, _LONGEST_NAME)}" if error.test else ""
    return _quoted(error.message, _LONGEST_QUOTATION) + at + test


def whereabouts(error: OpenError, found: OpenErrors) -> str:
    lines = f"line {error.line}" if error.line == error.last_line else f"lines {error.line}-{error.last_line}"
    return lines + (f", {'at least ' * bool(found.skipped_lines)}{error.count} times" if error.count > 1 else "")


def error_count(found: OpenErrors) -> str:
    return "at least " * bool(found.skipped_lines) + counted(len(found.errors) + found.omitted, "open error")


def error_lines(found: OpenErrors, most: int) -> list[str]:
    """List a job's latest errors, and count the others."""
    latest = sorted(found.errors, key=lambda each: each.latest_line)[-most:]
    lines = [f"{whereabouts(each, found)}, {ago(each.time)} ago: {quotation(each)}" for each in latest]
    earlier = len(found.errors) + found.omitted - len(latest)
    return [f"[{earlier} more not listed, from line {found.errors[0].line}]"] * bool(earlier) + lines
