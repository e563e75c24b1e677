"""The wording of verdicts, of `tests` and of `repeat`."""

from collections import Counter, defaultdict

from prockeep.model.jobs import Job
from prockeep.model.results.base import Baseline
from prockeep.model.results.verdicts import Repeats, TestRecord, Tests, Verdict
from prockeep.present import phrases
from prockeep.present.phrases import BriefAnswer
from prockeep.present.states import counted
from prockeep.text.printable import one_line, shortened

_LONGEST_TEST = 50
_LONGEST_MESSAGE = 120


def header(verdict: Verdict | None, job: Job, last_good: Baseline | None = None) -> list[str | None]:
    """Give the parts of a header that compare a run with earlier ones."""
    if verdict is None:
        return [phrases.last_passed(last_good, job)]
    is_other = last_good and (last_good.job, last_good.attempt) != (verdict.since.job, verdict.since.attempt)
    passed = f"last passed as {phrases.run_name(last_good, job)}" if last_good and is_other else None
    return [*changes(verdict, job), phrases.files_changed(verdict.since), passed]


def changes(verdict: Verdict, job: Job) -> list[str | None]:
    before = phrases.run_name(verdict.since, job)
    flaky = [each for each in verdict.findings if each.runs]
    flips = ", ".join(f"{_short(each.id or '')} failed {each.failed_runs} of {each.runs} runs" for each in flaky[:2])
    counts = {
        "new" + f" ({before} may not have got that far)" * verdict.was_partial: verdict.new,
        "still": verdict.still,
        "fixed": verdict.fixed,
        f"flaky ({flips} on the same files)": verdict.flaky,
        f"unconfirmed ({verdict.doubt})": verdict.unconfirmed,
    }
    said = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    fewer = f"only {counted(verdict.tests_run or 0, 'test')} ran, against {verdict.tests_run_before} in {before}"
    return [
        f"since {before}: {said}" if said else None,
        "the output does not name every failure" if verdict.is_partial else None,
        fewer if verdict.has_far_fewer_tests else None,
    ]


def _short(test: str) -> str:
    return shortened(test, _LONGEST_TEST, around=len(test))


def runs_failed(repeats: Repeats) -> str:
    return f"{repeats.failed} of {counted(repeats.runs, 'run')} failed"


def failure_counts(repeats: Repeats) -> str:
    lines = [
        f"{each.id} failed {each.failures} of {repeats.runs}: {shortened(each.message, _LONGEST_MESSAGE)}".rstrip(": ")
        for each in repeats.tests
    ]
    lines += [f"[{repeats.omitted_tests} more not listed]"] * bool(repeats.omitted_tests)
    return "".join(f"{one_line(line)}\n" for line in lines)


def tests(result: Tests) -> BriefAnswer:
    """List the tests under the run in which they broke, since one edit often breaks many."""
    counts = Counter("unconfirmed" if each.doubt and each.status == "failing" else each.status for each in result.tests)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no such test has failed"
    more = f"{result.omitted_tests} more: give a part of an id, or a higher `limit`" if result.omitted_tests else None
    groups: dict[str, list[TestRecord]] = defaultdict(list)
    for each in result.tests:
        groups[story_of(each)].append(each)
    lines = [line for history, some in groups.items() for line in (history, *map(_test_line, some))]
    header = [summary, more, "older runs were not looked at" if result.is_partial else None]
    return BriefAnswer(header, "".join(f"{one_line(line)}\n" for line in lines))


def story_of(test: TestRecord) -> str:
    """Say in which run a test broke, and what had changed."""
    start = {
        "failing": "failing since",
        "flaky": "flaky; first failed in",
        "fixed": f"fixed in {test.fixed_in}; broke in",
    }
    parts = [f"{start[test.status]} {test.first_failed}, {phrases.ago(test.broke_at)} ago"]
    parts += [f"commit {test.commit[: phrases.COMMIT_CHARS]}"] if test.commit else []
    if test.previous:
        before = "the attempt before" if test.previous == test.first_failed else test.previous
        since = Baseline(test.previous, 0, None, None, test.changed_files, test.changed_count, test.changes_are_partial)
        parts.append(phrases.files_changed(since, f" since {before}", most_chars=200))
    else:
        parts.append("no earlier run of that command")
    return "; ".join(parts)


def _test_line(test: TestRecord) -> str:
    doubt = f"; unconfirmed since: {test.doubt}" if test.doubt else ""
    message = shortened(test.message, _LONGEST_MESSAGE)
    facts = [test.id, message, test.place, f"({counted(test.failures, 'failure')}, last in {test.last_failed}{doubt})"]
    return "  " + "  ".join(filter(None, facts))
