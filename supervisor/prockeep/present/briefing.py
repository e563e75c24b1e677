"""The brief form of `status` with no job."""

from itertools import filterfalse

from prockeep.model.jobs import Job
from prockeep.model.results.briefing import Briefing, ServiceState
from prockeep.present import phrases
from prockeep.present.live import error_count, error_lines
from prockeep.present.phrases import BriefAnswer, ago, command, state_with_notes, table
from prockeep.present.states import counted
from prockeep.text.printable import one_line

_LISTED_LIVE = 15
_LISTED_FAILURES = 6
_JOBS_WITH_ERRORS, _LISTED_ERRORS = 5, 2


def briefing(result: Briefing, is_everywhere: bool) -> BriefAnswer:
    of_services = {each.job.id for each in result.services if each.job}
    live = [job for job in result.jobs if (job.live or job.leftovers) and job.id not in of_services]
    failures = len(result.failures) + result.omitted_failures
    lasting = list(filterfalse(_has_finished, result.services))
    others = ", ".join(f"{count} {name}" for name, count in result.counts.items() if count)
    has_failed_service = any(each.job and each.job.failed for each in result.services)
    finished = len(result.services) - len(lasting)
    header = [
        f"{sum(map(_is_up, lasting))} of {counted(len(lasting), 'service')} up" if lasting else None,
        f"{finished if lasting else counted(finished, 'service')} finished" if finished else None,
        counted(len(live), "other live job" if result.services else "live job"),
        f"open errors in {counted(len(result.open_errors), 'job')}" if result.open_errors else None,
        counted(failures, "other unfixed failure" if has_failed_service else "unfixed failure"),
        f"the rest: {others}" if others else None,
        phrases.elsewhere(result, False),
        phrases.abandoned(result),
        result.note,
    ]
    tables = services(result, is_everywhere) + _live(live, result, is_everywhere)
    return BriefAnswer(header, tables + open_errors(result) + unfixed(result, is_everywhere))


def _has_finished(service: ServiceState) -> bool:
    """Tell whether a service has done its work, as a migration does. One with a check was to stay up."""
    if not (job := service.job) or service.next_run:
        return False
    return job.state == "exited" and job.exit_code == 0 and not job.leftovers and job.ready is None


def _is_up(service: ServiceState) -> bool:
    if (job := service.job) is None or service.next_run:
        return bool(service.next_run) and not (job and job.failed)
    has_daemonised = job.exit_code == 0 and job.leftovers > 0 and job.ready is not False
    return has_daemonised or (job.state == "running" and job.ready is not False and not job.crash_loop)


def services(result: Briefing, with_workspace: bool) -> str:
    with_errors = {each.job for each in result.open_errors}
    rows = [
        [
            each.name,
            *((each.job.id, _state(each.job, result), ago(each.job.ended_at)) if each.job else ("", each.state, "")),
            phrases.due(each.next_run) if each.next_run else "",
            each.url or "",
            each.workspace if with_workspace else "",
            "" if each.job and each.job.id in with_errors else each.error_line or "",
        ]
        for each in result.services
    ]
    return table(["SERVICE", "ID", "STATE", "AGO", "NEXT", "URL", "WORKSPACE", "OUTPUT"], rows)


def _state(job: Job, result: Briefing) -> str:
    return ", ".join([state_with_notes(job), *(error_count(each) for each in result.open_errors if each.job == job.id)])


def _live(jobs: list[Job], result: Briefing, with_workspace: bool) -> str:
    rows = [
        [job.id, job.name or "", _state(job, result), ago(job.started_at), job.workspace * with_workspace, command(job)]
        for job in jobs[-_LISTED_LIVE:]
    ]
    more = f"[{len(jobs) - len(rows)} older ones are not listed]\n" if len(jobs) > len(rows) else ""
    return table(["LIVE", "NAME", "STATE", "FOR", "WORKSPACE", "COMMAND"], rows) + more


def open_errors(result: Briefing) -> str:
    listed = result.open_errors[-_JOBS_WITH_ERRORS:]
    lines = [
        f"{phrases.label_of(each.job, each.name)}: {line}"
        for each in listed
        for line in error_lines(each, _LISTED_ERRORS)
    ]
    if others := [each.job for each in result.open_errors[:-_JOBS_WITH_ERRORS]]:
        lines.append(f"[also in {', '.join(others)}]")
    return "".join(f"{line}\n" for line in ["OPEN ERRORS", *lines]) if lines else ""


def unfixed(result: Briefing, with_workspace: bool) -> str:
    lines = []
    for each in result.failures[:_LISTED_FAILURES]:
        times = f", {each.times} failed runs" if each.times > 1 else ""
        ending = f"{state_with_notes(each)} {ago(each.ended_at)} ago{times}"
        ending += f"; {phrases.HIDDEN_FAILURE}" * (not each.failed)
        if each.edited_count:
            names = phrases.file_names(each.edited_since, each.edited_count)
            ending += f"; it predates edits to {counted(each.edited_count, 'file')}{names}"
        ending += f"; in {each.workspace}" * with_workspace
        lines.append(f"{phrases.label(each)}: {ending}; $ {command(each)}")
        lines += [f"  {why}"] if (why := each.error_line or (each.error and phrases.error(each.error))) else []
    if older := [phrases.label(each) for each in result.failures[_LISTED_FAILURES:]]:
        lines.append(
            f"[older: {', '.join(older)}{f', and {result.omitted_failures} more' * bool(result.omitted_failures)}]"
        )
    return "".join(f"{one_line(line)}\n" for line in ["FAILURES", *lines]) if lines else ""
