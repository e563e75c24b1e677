"""News as notices: one line for each job, and at most five for a reply."""

import time
from bisect import bisect_left
from itertools import accumulate, chain

from prockeep.model.errors import Notice, NoticeKind
from prockeep.model.events import AttemptEnded, Ended, LifecycleEvent, NotReady, Unhealthy, Warned
from prockeep.model.jobs import State, job_id
from prockeep.model.record import Record
from prockeep.model.units import format_age, format_time
from prockeep.present.live import quotation, whereabouts
from prockeep.present.states import describe_ending
from prockeep.readers.news import News, UntoldErrors
from prockeep.text.printable import command_text, one_line, shortened

_MOST_NOTICES = 5
_NAMED_IN_SUMMARY = 12
_NAMED_DEPENDENTS = 5
_LONGEST_COMMAND = 50
_LONGEST_CAUSE = 120


def fold(
    pending: list[News], active: list[Record], workspace: str | None, quotes: bool = True
) -> tuple[list[Notice], list[News]]:
    """Return the notices for one reply, and the news that they cover. A failure is named, or stays for the next.

    Without `quotes`, they hold none of a job's output.
    """
    ordered = sorted(pending, key=lambda news: (list(NoticeKind).index(news.kind), news.record.origin.foreground))
    worded = [_notices(news, active, workspace, quotes) for news in ordered[: _MOST_NOTICES + 1]]
    sizes = list(accumulate(map(len, worded), initial=0))
    if sizes[-1] <= _MOST_NOTICES:
        return list(chain(*worded)), ordered
    fitting = bisect_left(sizes, _MOST_NOTICES) - 1
    whole, rest = ordered[:fitting], ordered[fitting:]
    named, unnamed = rest[:_NAMED_IN_SUMMARY], rest[_NAMED_IN_SUMMARY:]
    counted = [news for news in unnamed if news.kind is NoticeKind.ENDED]
    parts = [f"{_label(news.record)} {_in_short(news)}" for news in named]
    if counted:
        parts.append(f"{len(counted)} more ended with no failure")
    if left := len(unnamed) - len(counted):
        parts.append(f"{left} more come with the next reply")
    jobs = [job_id(news.record.id) for news in named]
    summary = Notice(NoticeKind.MORE.value, None, format_time(time.time()), f"also {', '.join(parts)}", jobs)
    return [*chain(*worded[:fitting]), summary], [*whole, *named, *counted]


def _label(record: Record) -> str:
    return f"{job_id(record.id)} {record.spec.name or ''}".rstrip()


def _in_short(news: News) -> str:
    if news.kind is NoticeKind.ERROR:
        return "printed errors"
    if news.kind in (NoticeKind.RECOVERED, NoticeKind.CRASH_LOOP):
        return "recovered" if news.kind is NoticeKind.RECOVERED else "in a crash loop"
    return _what_happened(news.causes[-1].event)


def _what_happened(event: LifecycleEvent) -> str:
    if isinstance(event, Unhealthy) or (isinstance(event, AttemptEnded) and event.state == State.STOPPED):
        return "was found unhealthy by its health check"
    if isinstance(event, AttemptEnded | Ended):
        return describe_ending(event.state, event.exit_code, event.signal)
    if isinstance(event, NotReady) and event.port:
        return f"closed its port {event.port}"
    return "has a warning" if isinstance(event, Warned) else "failed its readiness check"


def _notices(news: News, active: list[Record], workspace: str | None, quotes: bool) -> list[Notice]:
    record, at = news.record, news.causes[-1].time if news.causes else time.time()
    command = None if record.spec.name else f"$ {shortened(command_text(record.spec.shown_command), _LONGEST_COMMAND)}"
    place = None if record.spec.workspace == workspace else f"in {record.spec.workspace}"

    def notice(kind: NoticeKind, moment: str, *parts: str | None) -> Notice:
        text = one_line(f"{_label(record)}: {'; '.join(filter(None, [*parts, place, command]))}")
        return Notice(kind.value, job_id(record.id), moment, text)

    notices = []
    if news.kind is not NoticeKind.ERROR:
        notices.append(
            notice(news.kind, format_time(at), _description(news, format_age(at)), _consequence(news, active))
        )
    if untold := news.errors:
        notices.append(notice(NoticeKind.ERROR, untold.errors[0].time, _errors(untold, quotes)))
    return notices


def _errors(untold: UntoldErrors, quotes: bool) -> str:
    first, count = untold.errors[0], len(untold.errors)
    what = "new error, " if count == 1 else f"{'at least ' * bool(untold.among.omitted)}{count} new errors, one at "
    return what + whereabouts(first, untold.among) + (f": {quotation(first)}" if quotes else "")


def _description(news: News, age: str) -> str:
    record, running = news.record, "ready" if news.record.ready else "running"
    if not news.causes:
        return f"recovered, and is {running}"
    if isinstance(warning := news.causes[-1].event, Warned):
        return warning.text
    last = f"{_what_happened(news.causes[-1].event)} {age} ago"
    if not record.live:
        cause = record.error
        if record.state is State.STOPPED and record.stop:
            cause = f"{'then stopped ' if news.kind is NoticeKind.FAILED else ''}by {record.stop.by}"
        return f"{last}, {shortened(cause, _LONGEST_CAUSE)}" if cause else last
    if news.kind is NoticeKind.CRASH_LOOP:
        return f"in a crash loop, {record.failures} early endings in a row; the last {last}"
    if record.crashes > 1:
        last += f", with {record.crashes} crashes in all"
    if news.kind is NoticeKind.RECOVERED:
        return f"{last}; recovered, and is {running}"
    if record.has_closed_port and record.state is State.RUNNING:
        return f"not ready: it lives on, but has {_what_happened(news.causes[-1].event)}"
    return last if news.kind is NoticeKind.UNHEALTHY and record.state is State.RUNNING else f"{last}; it is restarted"


def _consequence(news: News, active: list[Record]) -> str | None:
    """Name the job that has taken this one's place, or the services that depend on it."""
    spec = news.record.spec
    near = [each for each in active if each.live and each.spec.workspace == spec.workspace]
    if not spec.name or news.kind in (NoticeKind.RECOVERED, NoticeKind.WARNING):
        return None
    if successor := next((each for each in near if each.spec.name == spec.name and each.id != news.record.id), None):
        return f"{job_id(successor.id)} runs in its place"
    names = [each.spec.name or "" for each in near if each.spec.service and spec.name in each.spec.service.depends_on]
    if not names or news.record.exit_code == 0:
        return None
    listed = ", ".join(names) if len(names) <= _NAMED_DEPENDENTS else f"{len(names)} services"
    return f"{listed} {'depends' if len(names) == 1 else 'depend'} on it"
