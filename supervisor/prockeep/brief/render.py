"""A result or a refusal as any notices, one header line, and then its output."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from prockeep.brief import briefing, lists, one_job, several_jobs, usage
from prockeep.brief.answer import BriefAnswer
from prockeep.brief.audience import Audience
from prockeep.model import replies
from prockeep.model.errors import ProckeepError
from prockeep.model.notices import Notice
from prockeep.text.printable import one_line, printable

_STALE = "no supervisor could start, so this may be out of date"
_ANSWERS: dict[type, Callable[[Any], BriefAnswer]] = {
    replies.Reply: one_job.reply,
    replies.Replies: several_jobs.replies,
    replies.Briefing: briefing.briefing,
    replies.Usage: usage.usage,
    replies.Notices: lambda result: BriefAnswer([None if result.notices else "no notices"]),
    replies.OneJob: one_job.one_job,
    replies.Page: one_job.page,
    replies.Screen: one_job.screen,
    replies.Status: one_job.status,
    replies.Why: one_job.why,
    replies.Diff: one_job.diff,
    replies.Removed: lists.removed,
    BriefAnswer: lambda answer: answer,
}
# These name no job, so only the call can tell whether they come from the fleet.
_SEARCH_ANSWERS: dict[type, Callable[[Any, bool], BriefAnswer]] = {
    replies.SearchResult: lists.search,
    replies.Count: lists.count,
    replies.Groups: lists.groups,
}


def has_brief_form(result: object) -> bool:
    """The results of `export`, `doctor` and the like have none: their usual text is as short."""
    return type(result) in (*_ANSWERS, *_SEARCH_ANSWERS, replies.Jobs, replies.Events)


def render(result: object, audience: Audience, verb: str, arguments: Mapping[str, Any]) -> str:
    match result:
        case replies.Jobs() if type(result) is replies.Jobs:
            answer = lists.jobs(result, verb, arguments)
        case replies.Events():
            answer = lists.events(result, arguments)
        case _ if type(result) in _SEARCH_ANSWERS:
            answer = _SEARCH_ANSWERS[type(result)](result, bool(arguments.get("fleet")))
        case _:
            answer = _ANSWERS[type(result)](result)
    parts = [*answer.header, f"{_STALE}: {cause}" if (cause := getattr(result, "stale_cause", None)) else None]
    parts.append(getattr(result, "caveat", None))
    header = one_line(audience.hint("; ".join(filter(None, parts))))
    notices = notice_lines(getattr(result, "notices", ()))
    return notices + (f"{header}\n{printable(answer.body)}" if answer.body else header)


def notice_lines(notices: Sequence[Notice]) -> str:
    return "".join(f"! {notice.text}\n" for notice in notices)


def render_refusal(error: ProckeepError, audience: Audience) -> str:
    first, _, rest = printable(error.message).partition("\n")
    header = f"error {error.code}: {first.removesuffix('.')}; {one_line(audience.hint(error.hint))}"
    return notice_lines(error.notices) + header + (f"\n{rest}" if rest else "")
