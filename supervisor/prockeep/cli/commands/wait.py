"""`wait`."""

from typing import Any

from prockeep.cli import console, views
from prockeep.cli.declarations import command, flags, job_argument
from prockeep.cli.invocation import Invocation
from prockeep.cli.replies import DEADLINE_STATUS, WAIT_FLAGS, exit_status, past_prompts, print_reply
from prockeep.model import requests
from prockeep.model.replies import PENDING, Replies


@command(job_argument(repeats=True), *flags(requests.WaitForMany, *WAIT_FLAGS, "cursor", "return_when"))
def wait(invocation: Invocation, job: tuple[str, ...], **options: Any) -> int:
    """Wait for jobs to end or for a condition, and print the output.

    \b
    Example:
      prockeep wait web --until 'compiled|error' --max-wait 1m
      prockeep wait lint tests build --return-when first_failure
      prockeep wait --idle 1
    """
    if len(job) == 1:
        reply = invocation.client.wait(job[0], **past_prompts(invocation, options))
        return print_reply(invocation, reply, exit_status(reply, options, ends_like_job=True))
    result = invocation.client.wait(job, **past_prompts(invocation, options))
    invocation.show(result, lambda: _outputs(result))
    for each in result.replies if invocation.is_for_people else ():
        parts = [None if each.reason == "ended" else each.reason, views.summary(each.job), each.note]
        console.note(f"prockeep: {'; '.join(filter(None, parts))}")
    if result.reason == "deadline":
        return DEADLINE_STATUS
    statuses = (exit_status(each, options, ends_like_job=True) for each in result.replies if each.reason != PENDING)
    return next(filter(None, statuses), 0)


def _outputs(result: Replies) -> str:
    lines = ((each.job, line) for each in result.replies for line in console.job_text(each.output).splitlines())
    return "".join(f"{job.name or job.id} | {line}\n" for job, line in lines)
