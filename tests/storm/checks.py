"""What must hold in the race storm. Each check yields a sentence for each thing that does not."""

import dataclasses
import re
from collections import Counter, defaultdict
from pathlib import Path

from prockeep import Job
from prockeep.model.jobs import LIVE, State
from prockeep.model.lifecycle import Trigger, next_state

_SAID = re.compile(rb"<(\d+):(\d+):([^<>]*)>")  # as job.sh prints it
_ENDINGS = {
    "exited": Trigger.EXITED,
    "killed": Trigger.SIGNALLED,
    "stopped": Trigger.STOPPED,
    "timed_out": Trigger.TIMED_OUT,
    "failed_to_start": Trigger.NOT_SPAWNED,
}  # nothing in the storm gives a job cause to be lost, or out of memory


def jobs_in(reply):
    if isinstance(reply, Job):
        return [reply]
    if dataclasses.is_dataclass(reply):
        reply = [getattr(reply, field.name) for field in dataclasses.fields(reply)]
    return [job for part in reply for job in jobs_in(part)] if isinstance(reply, list) else []


def names_are_unique(jobs):
    holders = Counter(name for _, name in {(job.id, job.name) for job in jobs if job.live and job.name})
    yield from (f"{count} live jobs are named {name}" for name, count in holders.items() if count > 1)


def names_never_clashed(workspace):
    """The jobs check this themselves, so it holds at the moments between replies too."""
    if (clashes := Path(workspace, "clashes")).exists():
        yield from clashes.read_text().splitlines()


def events_follow_the_table(job, events):
    state, attempt = State.QUEUED, 0
    for event, following in zip(events, [*events[1:], None], strict=True):
        if event.kind in ("started", "attempt_ended"):
            attempt += event.kind == "started"
            if event.detail["attempt"] != attempt:
                yield f"{job.id} is at attempt {attempt}, and has {event}"
        try:
            state = next_state(state, trigger) if (trigger := _trigger(event, following)) else state
        except (AssertionError, KeyError):
            yield f"{job.id} is {state}, and has {event}"
            return
    if (state, attempt) != (job.state, job.attempt) or state in LIVE:
        yield f"{job.id} is {job.state} at attempt {job.attempt}, but its events leave it {state} at {attempt}"


def _trigger(event, following):
    if event.kind == "ended":
        return _ENDINGS.get(event.detail["state"], event.detail["state"])
    if event.kind == "attempt_ended" and event.detail.get("retry_in_s") is not None:
        return Trigger.RETRY_DUE
    if event.kind == "attempt_ended":  # an `ended` of the same moment belongs to it
        is_last = following and (following.kind, following.time) == ("ended", event.time)
        return None if is_last else Trigger.REQUEUED
    moves = {"queued": Trigger.REQUEUED, "started": Trigger.SPAWNED, "stop_requested": Trigger.STOP_REQUESTED}
    return moves.get(event.kind)


def _counts_by_pid(output):
    counts = defaultdict(list)
    for pid, count, _ in _SAID.findall(output):
        counts[int(pid)].append(int(count))
    return counts


def lines_come_once_and_in_order(output):
    for pid, counts in _counts_by_pid(output).items():
        if counts != list(range(1, len(counts) + 1)):
            yield f"the lines of PID {pid} came as {counts}"


def output_matches_the_ledgers(job, events, output, workspace):
    stored = _counts_by_pid(output)
    attempts = {event.detail["pid"] for event in events if event.kind == "started"}
    printed = {int(path.suffix[1:]): path.stat().st_size for path in Path(workspace, "ledgers").glob(f"{job.id}.*")}
    for pid in printed.keys() | stored.keys():
        if pid not in attempts:
            yield f"{job.id} ran as PID {pid}, which is none of its attempts"
        elif len(stored[pid]) - printed.get(pid, 0) not in (0, 1):  # it can die between a line and its entry
            yield f"PID {pid} of {job.id} printed {printed.get(pid)} lines, and {len(stored[pid])} are stored"


def inputs_are_typed_once(outputs):
    answers = Counter(text for output in outputs for _, _, text in _SAID.findall(output) if text.startswith(b"token"))
    yield from (f"{text.decode()} was typed {count} times" for text, count in answers.items() if count > 1)
