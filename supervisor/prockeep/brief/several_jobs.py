"""The brief form of a wait for several jobs."""

from prockeep.brief import one_job
from prockeep.brief.answer import BriefAnswer
from prockeep.brief.phrases import WAIT_AGAIN, counted, label
from prockeep.brief.tables import table
from prockeep.model.replies import PENDING, Replies, Reply
from prockeep.text.printable import one_line

_NAMED_IN_HEADER = 5


def replies(result: Replies) -> BriefAnswer:
    if len(result.replies) == 1 and result.reason != "deadline":
        return one_job.reply(result.replies[0])
    outputs = "".join(map(_section, result.replies))
    next_step = WAIT_AGAIN if result.reason == "deadline" else None
    rows = [[label(each.job), _standing(each)] for each in result.replies]
    if len(rows) <= _NAMED_IN_HEADER:
        return BriefAnswer([*map(": ".join, rows), next_step], outputs)
    failed, pending = (
        sum(each.job.failed for each in result.replies),
        sum(each.reason == PENDING for each in result.replies),
    )
    header = [counted(len(rows), "job"), f"{failed} failed", f"{pending} still awaited" if pending else None, next_step]
    return BriefAnswer(header, table(["JOB", "STATE"], rows) + outputs)


def _standing(reply: Reply) -> str:
    return one_job.what_happened(reply) + (f" ({reply.note})" if reply.note and not reply.output else "")


def _section(reply: Reply) -> str:
    if not reply.output:
        return ""
    title = "; ".join(filter(None, [label(reply.job), *one_job.reply(reply).header[1:]]))
    return f"[{one_line(title)}]\n" + reply.output.removesuffix("\n") + "\n"
