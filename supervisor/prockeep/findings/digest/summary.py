"""A log's digest: the causes of its findings where those say more than its lines, and then its best lines."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from prockeep.findings import causes
from prockeep.findings.causes import Cause
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.digest.layout import Digest, lay_out, without_noise
from prockeep.findings.digest.ranking import WORTH_SHOWING, RankedLine, offer_spare_room, rank
from prockeep.findings.digest.survey import Survey, survey
from prockeep.findings.extraction import Extractor
from prockeep.findings.finding import Findings, Label, lines_covered_by
from prockeep.findings.formats import TOOLS
from prockeep.model.results.base import FindingCounts
from prockeep.text.budgets import Budget
from prockeep.text.prefixes import without_prefixes
from prockeep.text.roles import Role

_TERSE_CHARS = 2000
_REPORTS_SHOWN_WHOLE = 2
_BESIDE_CAUSES = 0.55
_MAY_BE_MORE = "[that list may not be complete]\n"
_RECOGNISED_BY = 40  # characters of a message


class DigestedJob(NamedTuple):
    """What a digest needs to know of the job."""

    cwd: str = ""
    has_passed: bool = False
    is_terse: bool = False  # beside its warnings, it gets little room
    is_live: bool = False  # then it may have printed many rounds, and only their order tells which is current
    labels: Mapping[int, Label] = {}  # of the findings, by their lines


@dataclass(frozen=True)
class LogScan:
    """What one pass over a log has found."""

    survey: Survey
    findings: Findings
    job: DigestedJob

    @cached_property
    def ranked(self) -> list[RankedLine]:
        return rank(self.survey.candidates)

    @cached_property
    def causes(self) -> list[Cause]:
        """Group the failures, and also the warnings of a job that has passed."""
        if not self.findings.are_explained:
            return []
        findings = self.findings.found if self.job.has_passed else self.findings.failures
        return causes.group_by_label(findings, self.job.labels) if self.is_labelled else causes.group(findings)

    @property
    def counts(self) -> FindingCounts | None:
        are_of_failures = not self.job.has_passed and len(set(self.job.labels.values())) <= 1
        return causes.counts(self.findings, self.causes if are_of_failures else None)

    @cached_property
    def is_labelled(self) -> bool:
        """Whether the verdict changes the digest. It does not if the header says the same of all findings."""
        labels = set(self.job.labels.values())
        return self.findings.are_explained and (len(labels) > 1 or Label.SEEN in labels)


def read(blocks: Iterable[LineBlock], job: DigestedJob, known: Findings | None = None) -> LogScan:
    """Scan a log. Its findings are read in the same pass, unless they are `known`."""
    if known:
        return LogScan(survey(blocks), known, job)
    extractor = Extractor(job.cwd)
    return LogScan(survey(blocks, None if job.is_live else extractor), extractor.result(), job)


def digest(scan: LogScan, budget: Budget) -> Digest:
    found, grouped = scan.survey, scan.causes
    for_lines = budget._replace(size=min(budget.size, _TERSE_CHARS)) if scan.job.is_terse else budget
    if not (scan.is_labelled or _has_repeats(grouped)):
        lines = lay_out(_with_reserves(scan), found, for_lines)
        if all(each.first.message[:_RECOGNISED_BY] in lines.text for each in grouped):
            return lines
    rest = _without(found, grouped)
    half = for_lines._replace(size=min(for_lines.size, budget.size // 2))
    ranked = rank(rest.candidates)
    for line in ranked:  # with the causes known, a word of trouble is no reason to show a line
        line.score *= line.score >= _BESIDE_CAUSES or line.is_failure
    lines = lay_out(ranked, rest, half)
    return _with_listing(lines, grouped, scan, budget)


def trimmed(scan: LogScan) -> Digest | None:
    """Shorten a log that would fit whole. Only known noise goes, and what a list of causes says better."""
    found = scan.survey
    if len(found.candidates) <= found.last_line - found.first_line:  # a line that the survey has not kept may matter
        return None
    listed = [each for each in scan.causes if scan.is_labelled or _has_repeats([each])]
    rest = _without(found, listed)
    lines = without_noise(rank(rest.candidates), rest)
    return _with_listing(lines, listed, scan, Budget(sys.maxsize)) if listed else lines


def _with_listing(lines: Digest, grouped: list[Cause], scan: LogScan, budget: Budget) -> Digest:
    rest = ("" if scan.findings.is_whole else _MAY_BE_MORE) + lines.text
    text = causes.listing(grouped, budget._replace(size=budget.size - budget.cost(rest))) + rest
    return lines._replace(text=text if budget.cost(text) <= budget.size else lines.text)


def _with_reserves(scan: LogScan) -> list[RankedLine]:
    """Say which lines get any spare room: a few findings' whole reports, or else likely places."""
    lines, grouped = scan.ranked, scan.causes
    if not (grouped or scan.job.has_passed):
        offer_spare_room(lines)
    elif len(grouped) <= _REPORTS_SHOWN_WHOLE:
        for line in lines:
            if Role.NOISE not in line.roles and any(line.number in each.first.spans[0] for each in grouped):
                line.reserve = WORTH_SHOWING
    return lines


def _has_repeats(grouped: list[Cause]) -> bool:
    return any(len(each.findings) > 1 and each.first.is_explained for each in grouped)


def _without(found: Survey, grouped: list[Cause]) -> Survey:
    """Take out the lines that a list of the causes stands for."""
    covered = lines_covered_by(each for cause in grouped for each in cause.findings)
    rest = [each for each in found.candidates if each.number not in covered]
    if mentions := "|".join(filter(None, {TOOLS[each.first.tool].mention for each in grouped})):
        bodies = without_prefixes([each.text for each in rest])
        rest = [each for each, body in zip(rest, bodies, strict=True) if not re.match(mentions, body)]
    return found._replace(candidates=rest)
