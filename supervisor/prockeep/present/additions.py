"""What a hook adds to the result of an agent's own tool."""

from prockeep.model.jobs import Job
from prockeep.model.results.briefing import Briefing
from prockeep.model.results.verdicts import Verdict
from prockeep.present import states, verdicts
from prockeep.present.audience import Audience
from prockeep.present.brief import render
from prockeep.text.printable import one_line, printable


def about_command(job: Job, verdict: Verdict | None, unseen: str) -> str:
    """Give the verdict, and quote the lines that the model has not seen. With neither, there is nothing to add."""
    if not (unseen or (verdict and any(verdicts.changes(verdict, job)))):
        return ""
    log = f"`prockeep logs {job.id} --from-line N` reads its log"
    parts = [f"prockeep {job.id}: {states.words(job)}", *verdicts.header(verdict, job), log if unseen else None]
    quoted = "".join(f"> {line}\n" for line in printable(unseen).splitlines())
    heading = "From the part of its output that you were not shown:\n" if unseen else ""
    return f"{one_line('; '.join(filter(None, parts)))}\n{heading}{quoted}"


def briefing(result: Briefing) -> str:
    is_in_use = any(each.job and (each.job.live or each.job.failed) for each in result.services)
    if not (is_in_use or result.failures or any(job.live or job.leftovers for job in result.jobs)):
        return ""
    return f"prockeep, on this workspace as the conversation began: {render(result, Audience.CLI, 'status', {})}"
