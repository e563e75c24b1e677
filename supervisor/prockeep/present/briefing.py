"""The brief form of `status` with no job."""

from prockeep.model.jobs import Job
from prockeep.model.results.briefing import Briefing, ServiceState
from prockeep.present import phrases
from prockeep.present.phrases import BriefAnswer, ago, command, state_with_notes, table
from prockeep.present.states import counted
from prockeep.text.printable import one_line

_LISTED_LIVE = 15
_LISTED_FAILURES = 6


def briefing(result: Briefing) -> BriefAnswer:
    of_services = {each.job.id for each in result.services if each.job}
    live = [job for job in result.jobs if (job.live or job.leftovers) and job.id not in of_services]
    failures, up = len(result.failures) + result.omitted_failures, sum(map(_is_up, result.services))
    others = ", ".join(f"{count} {name}" for name, count in result.counts.items() if count)
    has_failed_service = any(each.job and each.job.failed for each in result.services)
    header = [
        f"{up} of {counted(len(result.services), 'service')} up" if result.services else None,
        counted(len(live), "other live job" if result.services else "live job"),
        counted(failures, "other unfixed failure" if has_failed_service else "unfixed failure"),
        f"the rest: {others}" if others else None,
        phrases.elsewhere(result, False),
        phrases.abandoned(result),
        result.note,
    ]
    return BriefAnswer(header, services(result) + _live(live) + unfixed(result))


def _is_up(service: ServiceState) -> bool:
    if (job := service.job) is None or service.next_run:
        return bool(service.next_run) and not (job and job.failed)
    has_daemonised = job.exit_code == 0 and job.leftovers > 0 and job.ready is not False
    return has_daemonised or (job.state == "running" and job.ready is not False and not job.crash_loop)


def services(result: Briefing) -> str:
    rows = [
        [
            each.name,
            *((each.job.id, state_with_notes(each.job), ago(each.job.ended_at)) if each.job else ("", each.state, "")),
            phrases.due(each.next_run) if each.next_run else "",
            each.url or "",
            each.error_line or "",
        ]
        for each in result.services
    ]
    return table(["SERVICE", "ID", "STATE", "AGO", "NEXT", "URL", "OUTPUT"], rows)


def _live(jobs: list[Job]) -> str:
    rows = [
        [job.id, job.name or "", state_with_notes(job), ago(job.started_at), command(job)]
        for job in jobs[-_LISTED_LIVE:]
    ]
    more = f"[{len(jobs) - len(rows)} older ones are not listed]\n" if len(jobs) > len(rows) else ""
    return table(["LIVE", "NAME", "STATE", "FOR", "COMMAND"], rows) + more


def unfixed(result: Briefing) -> str:
    lines = []
    for each in result.failures[:_LISTED_FAILURES]:
        times = f", {each.times} failed runs" if each.times > 1 else ""
        ending = f"{state_with_notes(each)} {ago(each.ended_at)} ago{times}"
        if each.edited_count:
            names = phrases.file_names(each.edited_since, each.edited_count)
            ending += f"; it predates edits to {counted(each.edited_count, 'file')}{names}"
        lines.append(f"{phrases.label(each)}: {ending}; $ {command(each)}")
        lines += [f"  {why}"] if (why := each.error_line or (each.error and phrases.error(each.error))) else []
    if older := [phrases.label(each) for each in result.failures[_LISTED_FAILURES:]]:
        lines.append(
            f"[older: {', '.join(older)}{f', and {result.omitted_failures} more' * bool(result.omitted_failures)}]"
        )
    return "".join(f"{one_line(line)}\n" for line in ["FAILURES", *lines]) if lines else ""
