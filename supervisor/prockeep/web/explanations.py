"""What is wrong with a job: a few lines that each lead into its log, and how it compares with the run before."""

from dataclasses import dataclass, field
from typing import Any

from prockeep.client.client import Client
from prockeep.model.results.reports import OpenErrors, Why
from prockeep.model.wire import to_json
from prockeep.present import phrases, verdicts
from prockeep.text.prefixes import without_known_prefix

DIGEST_CHARS = 20_000
_CAUSES_OF_ONE_JOB = 100


@dataclass(frozen=True)
class Clue:
    text: str
    line: int | None = None
    count: int = 1
    change: str | None = None  # new, still or flaky
    test: str | None = None


@dataclass(frozen=True)
class Explanation:
    clues: list[Clue]
    omitted: int = 0
    counts: str | None = None
    verdict: list[str] = field(default_factory=list)


def of_failure(why: Why) -> Explanation:
    """List a run's causes. Its main error comes first, unless it is one of them."""
    clues = [Clue(each.text, each.line, each.count, each.change, each.test) for each in why.causes]
    if (main := why.main_error) and not any(each.line == main.line for each in clues) and not why.omitted_causes:
        clues.insert(0, Clue(without_known_prefix(main.text).strip(), main.last_line))
    verdict = list(filter(None, verdicts.header(why.verdict, why.job, why.last_good)))
    return Explanation(clues, why.omitted_causes, phrases.findings(why.findings, why.job), verdict)


def of_open_errors(found: OpenErrors, most: int) -> Explanation:
    """List a live job's latest errors, each at the last time that it came."""
    latest = sorted(found.errors, key=lambda each: -each.latest_line)[:most]
    texts = ("  ".join(filter(None, [each.message, each.place, each.test])) for each in latest)
    clues = [Clue(text, each.latest_line, each.count) for text, each in zip(texts, latest, strict=True)]
    return Explanation(clues, len(found.errors) + found.omitted - len(clues))


def post_mortem(client: Client, job: str) -> dict[str, Any]:
    """Give all that the Why tab shows."""
    why = client.why(job, digest=True, max_chars=DIGEST_CHARS, causes=_CAUSES_OF_ONE_JOB)
    still_open = client.status(job).open_errors if why.job.live else None
    return {
        **to_json(why),
        "explanation": of_failure(why),
        "open_errors": still_open and of_open_errors(still_open, _CAUSES_OF_ONE_JOB),
        "peak": phrases.peak(why.peak_memory),
    }
