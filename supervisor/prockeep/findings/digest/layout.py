"""Fitting the best lines of a ranking to a budget, in their order, with a marker for each omission."""

from bisect import bisect_right
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from prockeep.findings.digest.batches import LONGEST_LINE
from prockeep.findings.digest.long_lines import cut
from prockeep.findings.digest.ranking import WORTH_SHOWING, RankedLine
from prockeep.findings.digest.survey import Survey
from prockeep.model.results.base import FindingCounts
from prockeep.text.budgets import Budget
from prockeep.text.markers import omission, set_apart
from prockeep.text.prefixes import TIMESTAMP, all_have_timestamps
from prockeep.text.roles import FAILED, Role

_SHORTEST_CUT, _LONGEST_CUT = 100, 600
_COST_OF_A_CHARACTER = 0.0004  # in score, so that of two equal lines the shorter goes first
_COUNTED_FROM = 10  # a failure is counted from 2
_LENGTHENED = 10
_SQUEEZED_IN = 20  # lines that are still tried once the next best has not fitted


class Digest(NamedTuple):
    text: str
    shown_lines: int
    omitted_lines: int
    findings: FindingCounts | None = None


def lay_out(lines: list[RankedLine], found: Survey, budget: Budget, fills_gaps: bool = True) -> Digest:
    """Digest the ranked lines of a survey. With `fills_gaps`, no marker is longer than what it stands for."""
    page = _Page(lines, found, min(max(budget.size // 8, _SHORTEST_CUT), _LONGEST_CUT), fills_gaps)
    claims = {index: line.claim for index, line in enumerate(lines) if line.claim and line.body.strip()}
    worth_showing = sorted(claims, key=lambda index: _COST_OF_A_CHARACTER * len(page.text_of(index)) - claims[index])

    def size_of(indexes: list[int]) -> int:
        return budget.cost(page.render(indexes).text)

    count = bisect_right(
        range(1, len(worth_showing) + 1), budget.size, key=lambda count: size_of(worth_showing[:count])
    )
    chosen = worth_showing[:count]
    for index in worth_showing[count + 1 : count + _SQUEEZED_IN]:
        if size_of([*chosen, index]) <= budget.size:
            chosen.append(index)
    digest = page.render(chosen)
    for index in chosen[:_LENGTHENED]:  # what room is left goes to the failures that were cut
        if page.lengthen(index, (budget.size - budget.cost(digest.text)) // 2):
            if budget.cost((longer := page.render(chosen)).text) > budget.size:
                break
            digest = longer
    return digest if budget.cost(digest.text) <= budget.size else digest._replace(text="")


def without_noise(lines: list[RankedLine], found: Survey) -> Digest:
    """Leave out only what is known to say nothing: passed tests, progress and a library's frames."""
    kept = [
        index
        for index, line in enumerate(lines)
        if line.body.strip() and not (line.roles & (Role.ROUTINE | Role.NOISE) and line.relevance < WORTH_SHOWING)
    ]
    return _Page(lines, found, LONGEST_LINE, fills_gaps=True).render(kept)


class _Page:
    """Renders any choice of the ranked lines, with the markers and counts between them."""

    def __init__(self, lines: list[RankedLine], found: Survey, longest: int, fills_gaps: bool) -> None:
        self._lines = lines
        self._first, self._last = found.first_line, found.last_line
        self._is_skimmed = found.is_skimmed
        self._longest = longest
        self._fills_gaps = fills_gaps
        self._drops_timestamps = all_have_timestamps([line.text for line in lines])
        self._texts: dict[int, str] = {}

    def text_of(self, index: int) -> str:
        if index not in self._texts:
            self._texts[index] = self._cut(index, self._longest)
        return self._texts[index]

    def lengthen(self, index: int, more: int) -> bool:
        """Let a failure show more of its text, and tell whether it had more."""
        before = self.text_of(index)
        if self._lines[index].is_failure or len(self._lines) == 1:
            self._texts[index] = self._cut(index, self._longest + max(0, more))
        return self._texts[index] != before

    def _cut(self, index: int, limit: int) -> str:
        text = self._lines[index].text
        stamp = TIMESTAMP.match(text) if self._drops_timestamps else None
        return set_apart(cut(text[stamp.end() :] if stamp else text, limit)) + "\n"

    def render(self, chosen: list[int]) -> Digest:
        shown = self._with_short_gaps(sorted(chosen))
        counts = self._counts(shown)
        parts, following = [], self._first
        # Neighbours that repeat equally often, such as the lines of a traceback, share one count.
        runs = groupby(enumerate(shown), lambda at: (counts.get(at[1]), self._lines[at[1]].number - at[0]))
        for (times, _), run in runs:
            indexes = [index for _, index in run]
            if (number := self._lines[indexes[0]].number) > following:
                parts.append(omission(following, number - 1))
            parts += map(self.text_of, indexes)
            if times:
                parts.append(f"[{times} like {'this' if len(indexes) == 1 else f'these {len(indexes)} lines'}]\n")
            following = number + len(indexes)
        if following <= self._last:
            parts.append(omission(following, self._last))
        return Digest("".join(parts), len(shown), self._last - self._first + 1 - len(shown))

    def _counts(self, shown: list[int]) -> dict[int, str]:
        """Give a count to each line that stands for others."""
        lines = self._lines
        visible = Counter(lines[index].group for index in shown)
        counts = {}
        for index in shown:
            line, times = lines[index], visible.pop(lines[index].group, 0)
            is_sign = line.roles & (FAILED | Role.TROUBLE | Role.WARNING) and Role.REPORT not in line.roles
            is_filler = line.times >= _COUNTED_FROM and line.has_words and line.relevance < WORTH_SHOWING
            if times and line.times > times and (is_sign or is_filler):
                counts[index] = f"{line.times}{'+' if self._is_skimmed and not line.roles & FAILED else ''}"
        return counts

    def _with_short_gaps(self, chosen: list[int]) -> list[int]:
        shown: list[int] = []
        for before, after in zip([-1, *chosen], [*chosen, len(self._lines)], strict=True):
            if self._fills_gaps and chosen and self._is_shorter_than_its_marker(before, after):
                shown += range(before + 1, after)
            shown.append(after)
        return shown[:-1]

    def _is_shorter_than_its_marker(self, before: int, after: int) -> bool:
        first = self._lines[before].number + 1 if before >= 0 else self._first
        last = self._lines[after].number - 1 if after < len(self._lines) else self._last
        between, room = range(before + 1, after), len(omission(first, last))
        if not 0 < len(between) == last - first + 1 <= room:
            return False
        return sum(len(self.text_of(index)) for index in between) <= room
