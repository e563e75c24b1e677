"""What the commands that wait for a job share: their flags, their exit status, and how they print a reply."""

import os
from typing import Any

from prockeep.cli import console, views
from prockeep.cli.invocation import CONDITIONS, Invocation
from prockeep.model.results.base import has_warning
from prockeep.model.results.replies import Reply
from prockeep.present import live
from prockeep.present.audience import Audience

WAIT_FLAGS = (*CONDITIONS, "max_wait", "max_chars", "digest")
DEADLINE_STATUS = 124


def has_condition(options: dict[str, Any]) -> bool:
    return any(options.get(name) is not None for name in CONDITIONS)


def past_prompts(invocation: Invocation, options: dict[str, Any]) -> dict[str, Any]:
    """Keep a prompt from ending the wait for a person, who would expect it to go on."""
    return options | {"until_input": False} if invocation.is_for_people and not options["until_input"] else options


def exit_status(reply: Reply, options: dict[str, Any], ends_like_job: bool) -> int:
    if reply.reason == "deadline" or (reply.reason == "input" and ends_like_job and not options["until_input"]):
        return DEADLINE_STATUS
    if reply.reason != "ended":
        return int(reply.reason == "not_ready" or (reply.reason == "idle" and reply.job.failed))
    if has_condition(options):
        return 1
    if ends_like_job and reply.repeats and reply.repeats.exit_status and reply.job.state != "stopped":
        return reply.repeats.exit_status
    return reply.job.exit_status or 0 if ends_like_job or reply.job.state == "failed_to_start" else 0


def explain(reply: Reply, status: int) -> None:
    """Say on stderr whatever the output and the exit status leave unsaid."""
    if reply.reason == "deadline":
        unread = f", and has not read {reply.unread_bytes:,} of the bytes sent" if reply.unread_bytes else ""
        console.note(f"prockeep: max-wait passed; {views.summary(reply.job)}{unread}{_doing(reply)}")
    elif reply.reason == "idle":
        console.note(f"prockeep: idle; {views.summary(reply.job)}")
    elif status and reply.reason == "ended":
        console.note(f"prockeep: {views.summary(reply.job)}")
    elif reply.reason == "reused":
        console.note(f"prockeep: reused {views.summary(reply.job)}")
    is_of_use = reply.skipped_lines or reply.reason in ("matched", "deadline", "reused", "not_ready")
    if reply.note and is_of_use and not has_warning(reply.note):  # a warning has been shown already
        console.note(f"prockeep: {Audience.CLI.hint(reply.note)}")


def _doing(reply: Reply) -> str:
    return "".join(
        f"; {each}" for each in (live.activity(reply.activity), live.advice(reply.activity, reply.job)) if each
    )


def print_reply(invocation: Invocation, reply: Reply, status: int) -> int:
    ends_line = os.isatty(1) and reply.output and not reply.output.endswith("\n")
    invocation.show(reply, lambda: console.job_text(reply.output) + ("\n" if ends_line else ""))
    if invocation.is_for_people:
        if reply.dropped_bytes:
            invocation.note_gap(reply.job.id, reply.dropped_bytes)
        explain(reply, status)
    return status
