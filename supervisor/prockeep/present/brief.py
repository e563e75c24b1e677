"""The brief form: any notices, one header line, and then the output."""

from collections.abc import Callable, Mapping
from typing import Any

from prockeep.model.results.briefing import Briefing
from prockeep.model.results.listings import Events, Jobs, Notices, Removed
from prockeep.model.results.pages import Page, Screen
from prockeep.model.results.replies import PENDING, OneJob, Replies, Reply
from prockeep.model.results.reports import Status, Why
from prockeep.model.results.runs import Diff, Stacks, Usage
from prockeep.model.results.searches import Count, Groups, SearchResult
from prockeep.model.results.verdicts import Tests
from prockeep.present import briefing, lists, live, one_job, verdicts
from prockeep.present.audience import Audience, notice_lines
from prockeep.present.phrases import WAIT_AGAIN, BriefAnswer, label, table
from prockeep.present.states import counted
from prockeep.text.markers import ESCAPE_NOTE, has_lines_set_apart
from prockeep.text.printable import one_line, printable

_STALE = "no supervisor could start, so this may be out of date"

_NAMED_IN_HEADER = 5


def _several_jobs(result: Replies) -> BriefAnswer:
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
    remark = None if reply.output else reply.note or live.activity(reply.activity)
    return one_job.what_happened(reply) + (f" ({remark})" if remark else "")


def _section(reply: Reply) -> str:
    if not reply.output:
        return ""
    title = "; ".join(filter(None, [label(reply.job), *one_job.reply(reply).header[1:]]))
    return f"[{one_line(title)}]\n" + one_job.output_of(reply).removesuffix("\n") + "\n"


_ANSWERS: dict[type, Callable[[Any], BriefAnswer]] = {
    Reply: one_job.reply,
    Replies: _several_jobs,
    Usage: one_job.usage,
    Stacks: one_job.stacks,
    Notices: lambda result: BriefAnswer([None if result.notices else "no notices"]),
    OneJob: one_job.one_job,
    Page: one_job.page,
    Screen: one_job.screen,
    Status: one_job.status,
    Why: one_job.why,
    Diff: one_job.diff,
    Tests: verdicts.tests,
    Removed: lists.removed,
    BriefAnswer: lambda answer: answer,
}
# These name no job, so only the call can tell whether they come from the fleet.
_SEARCH_ANSWERS: dict[type, Callable[[Any, bool], BriefAnswer]] = {
    SearchResult: lists.search,
    Count: lists.count,
    Groups: lists.groups,
}


def has_brief_form(result: object) -> bool:
    """The results of `export`, `doctor` and the like have none: their usual text is as short."""
    return type(result) in (*_ANSWERS, *_SEARCH_ANSWERS, Jobs, Events, Briefing)


def render(result: object, audience: Audience, verb: str, arguments: Mapping[str, Any]) -> str:
    match result:
        case Jobs() if type(result) is Jobs:
            answer = lists.jobs(result, verb, arguments)
        case Briefing():
            answer = briefing.briefing(result, bool(arguments.get("everywhere")))
        case Events():
            answer = lists.events(result, arguments)
        case _ if type(result) in _SEARCH_ANSWERS:
            answer = _SEARCH_ANSWERS[type(result)](result, bool(arguments.get("fleet")))
        case _:
            answer = _ANSWERS[type(result)](result)
    parts = [*answer.header, f"{_STALE}: {cause}" if (cause := getattr(result, "stale_cause", None)) else None]
    parts.append(getattr(result, "caveat", None))
    parts.append(ESCAPE_NOTE if has_lines_set_apart(answer.body) else None)
    header = one_line(audience.hint("; ".join(filter(None, parts))))
    notices = notice_lines(getattr(result, "notices", ()))
    return notices + (f"{header}\n{printable(answer.body)}" if answer.body else header)
