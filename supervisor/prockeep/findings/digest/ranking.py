"""Scoring each line of a log by how much it helps to explain the outcome. Scores run from 0 to about 1.

A line scores for its own role, or for standing near a failure or the end. The best of those counts.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from prockeep.findings.digest.survey import KeptLine, family_of
from prockeep.text.prefixes import without_prefixes
from prockeep.text.roles import FAILED, Role, pattern_of
from prockeep.text.templates import without_ids, without_lone_numbers, without_numbers

WORTH_SHOWING = 0.25

_OWN_SCORES = {Role.FINDING: 1.0, Role.FAILURE: 0.9, Role.TROUBLE: 0.5, Role.WARNING: 0.33}
_FAR_FROM_THE_END = 0.75  # what is left of a score there
_END_REACH = 150  # lines, over which half of that loss comes
_BEFORE_THE_REPORT = 0.4
_ROUTINE_FAMILY = 25  # lines
_MAX_SHOWN_AGAIN = 40
_UNUSUAL = 0.45
_REACH = 60  # lines
_MAX_SIGNS_WITH_CONTEXT = 150  # no digest has room for more
_HEADING_REACH = 400
_CERTAIN_WITHIN = 2  # lines of the end, for an error to be plainly what ended the program
_FRAMES_AFTER_AN_ERROR = 4
_ROUTINE_REPEATS = 10
_STEP_REACH = 600
_IN_A_PASSED_STEP = 0.7
_FRAME = re.compile(r'  File "|\S+\.py:\d+: in ')  # as Python and pytest print one
_EXCEPTION = re.compile(r"[\w.<>]+(?:: |$)")
_QUOTE = re.compile(r"\s*\d* *\| ")  # of source, which means nothing without its message
_PATH = re.compile(r"(?<!\S)[^\s/]*+/\S*+")

_MAX_PLACES = 100  # more lines that differ only in a place or a value are one failure, many times over
_MAX_NAMES = 8  # the same for a number inside a name


@dataclass(slots=True)
class RankedLine:
    """A candidate line, with its roles and its score."""

    number: int
    text: str
    body: str  # without its prefix
    roles: Role
    is_routine: bool = False
    has_passed: bool = False  # the step that printed it has
    score: float = 0.0
    relevance: float = 0.0  # the part of its score that is due to a failure
    reserve: float = 0.0  # like a score, but it counts however low it is
    group: int = 0  # the same for a line and its repeats
    times: int = 1  # of the whole group
    is_repeat: bool = False

    @property
    def is_failure(self) -> bool:
        return bool(self.roles & FAILED) and not self.roles & (Role.ROUTINE | Role.NOISE)

    @property
    def claim(self) -> float:
        """How much it is owed a place in a digest; 0 if it should not have one."""
        return max(self.reserve, self.score * (self.score >= WORTH_SHOWING))

    @property
    def is_real_error(self) -> bool:
        """Whether it says what has failed, and not only that something has."""
        return self.is_failure and not self.roles & (Role.SUMMARY | Role.VERDICT)

    @property
    def explains_failure(self) -> bool:
        """Whether it is a failure, or stands so close to one that it is likely part of its message."""
        is_part = self.relevance >= 0.55 and self.has_words and not self.roles & (Role.ROUTINE | Role.NOISE)
        return is_part or (self.is_failure and self.relevance >= 0.4)

    @property
    def has_words(self) -> bool:
        return any(map(str.isalnum, self.body))


def rank(candidates: list[KeptLine], least: float = 0.0) -> list[RankedLine]:
    """Score the lines, and give a score of 0 to the repeats. Any other line with some text gets at least `least`."""
    if not candidates:
        return []
    lines = _with_roles(candidates)
    identities = list(map(_identity, lines, [*lines[1:], None]))
    groups = repeats(identities, [bool(line.roles & (Role.FINDING | Role.DETAIL)) for line in lines])
    for number, group in enumerate(groups):
        times = sum(candidates[index].weight for index in group)
        for index in group:
            lines[index].group, lines[index].times = number, times
    end = _end_of(lines)
    needed_again = _score_failures(lines, groups, end) | {lines[end].number}
    _score_ends(lines, end)
    for line, candidate in zip(lines, candidates, strict=True):
        is_odd = candidate.is_unusual and not (line.roles & (Role.ROUTINE | Role.NOISE) or _QUOTE.match(line.body))
        line.score = max(line.score, line.relevance, _UNUSUAL * is_odd, least) if line.has_words else line.relevance
    for group in groups:
        _keep_one([lines[index] for index in group], needed_again)
    return lines


def _identity(line: RankedLine, following: RankedLine | None) -> str:
    """Return the text that a repeat must share, which for a finding includes a place on the next line."""
    if following and line.roles & (Role.FINDING | Role.PLACE) == Role.FINDING and Role.PLACE in following.roles:
        return line.body + following.body
    return line.body + "!" * (Role.BAD_NUMBER in line.roles)


def _with_roles(candidates: list[KeptLine]) -> list[RankedLine]:
    bodies = without_prefixes([each.text for each in candidates])
    lines = [RankedLine(each.number, each.text, body, Role.NONE) for each, body in zip(candidates, bodies, strict=True)]
    block = "\n".join(bodies).encode()
    for role in Role:
        for index in pattern_of(role).matching_lines(block):
            lines[index].roles |= role
    _follow_tracebacks(lines)
    _mute_recap(lines)
    _mark_passed_steps(lines)
    families: Counter[str] = Counter()
    kinds = [family_of(body) for body in bodies]
    for kind, candidate in zip(kinds, candidates, strict=True):
        families[kind] += candidate.weight
    for line, kind in zip(lines, kinds, strict=True):
        is_common = bool(kind) and families[kind] >= _ROUTINE_FAMILY and not line.body.startswith((" ", "\t"))
        line.is_routine = Role.ROUTINE in line.roles or (is_common and not line.roles)
    return lines


def _follow_tracebacks(lines: list[RankedLine]) -> None:
    """Give roles to the lines of a Python traceback that only their position reveals."""
    frame = None
    for previous, line in pairwise(lines):
        frame = previous if _FRAME.match(previous.body) else frame
        if not frame or line.number != previous.number + 1:
            frame = None
        elif line.body.startswith("    "):  # the source that the frame quotes
            line.roles = Role.NOISE if Role.NOISE in frame.roles else line.roles
        elif not line.body.startswith(" "):  # the exception, whatever its name
            line.roles, frame = line.roles | (Role.FAILURE if _EXCEPTION.match(line.body) else Role.NONE), None


def _mute_recap(lines: list[RankedLine]) -> None:
    """Make noise of what a recap repeats. Where `CI` is set, pytest prints each whole message there again."""
    start = next((index for index, line in enumerate(lines) if Role.RECAP in line.roles), 0)
    if not start:
        return
    said = {line.body.removeprefix("E ").strip() for line in lines[:start]}
    for line in lines[start:]:
        if line.body.startswith(" ") and line.body.strip() in said:
            line.roles = Role.NOISE


def _mark_passed_steps(lines: list[RankedLine]) -> None:
    """Mark the lines of each step whose exit status is reported as 0. Whatever they say, they did no harm."""
    status: RankedLine | None = None
    for line in reversed(lines):
        if line.roles & (Role.PASSED | Role.VERDICT):
            status = line
        elif status and status.number - line.number > _STEP_REACH:
            status = None
        line.has_passed = bool(status and Role.PASSED in status.roles)


def _end_of(lines: list[RankedLine]) -> int:
    """Return the index of the last line that says something, before any clean-up."""
    epilogue = next((index for index, line in enumerate(lines) if Role.EPILOGUE in line.roles), 0)
    has_failed = any(line.is_failure for line in lines[:epilogue])
    stop = epilogue if has_failed else len(lines)
    return next((index for index in reversed(range(stop)) if lines[index].has_words), 0)


def _score_failures(lines: list[RankedLine], groups: list[list[int]], end: int) -> set[int]:
    """Score each sign of failure and its context. Return the repeats that a distinct failure needs again."""
    needed_again: set[int] = set()
    for order, (own, group) in enumerate(sorted(_signs(lines, groups, end), key=lambda sign: -sign[0])):
        first, last = lines[group[0]], lines[group[-1]]
        first.relevance = max(first.relevance, own)
        if own < WORTH_SHOWING or order >= _MAX_SIGNS_WITH_CONTEXT:
            continue
        for line, share in _context(lines, group[0]):
            line.relevance = max(line.relevance, own * share)
            is_message = Role.FINDING in first.roles and line.number == first.number + 1 and line.has_words
            is_needed = is_message or line.roles & (Role.DETAIL | Role.FINDING)
            if first.is_failure and is_needed and line.times <= _MAX_SHOWN_AGAIN:
                needed_again.add(line.number)
        if first.is_failure and last is not first:
            for line, share in _context(lines, group[-1]):
                line.relevance = max(line.relevance, own * share * 0.8)
    return needed_again


def _signs(lines: list[RankedLine], groups: list[list[int]], end: int) -> Iterator[tuple[float, list[int]]]:
    """Yield each group of lines that is a sign of failure, with the score that it earns by itself."""
    report = next((line.number for line in lines if Role.REPORT in line.roles), 0)
    earlier: Counter[str] = Counter()
    for group in sorted(groups):
        first, last = lines[group[0]], lines[group[-1]]
        own = 0.0 if first.roles & (Role.ROUTINE | Role.NOISE) else _own_score(first)
        if not own:
            continue
        distance = abs(lines[end].number - last.number) + _END_REACH * (group[0] > end)
        own *= _FAR_FROM_THE_END + (1 - _FAR_FROM_THE_END) * _END_REACH / (_END_REACH + distance)
        own *= _IN_A_PASSED_STEP if all(lines[index].has_passed for index in group) else 1
        own = max(own * _novelty(first, earlier), WORTH_SHOWING * first.is_failure)
        yield own * (_BEFORE_THE_REPORT if last.number < report and Role.FINDING not in first.roles else 1), group


def _novelty(line: RankedLine, earlier: Counter[str]) -> float:
    """Discount a sign for each earlier one that begins alike, and more for each that differs only in its paths."""
    start = "".join(filter(str.isalpha, line.body[:60]))[:24]
    message = "".join(filter(str.isalpha, _PATH.sub("", line.body)))[-60:] + "$"
    alike, same = earlier[start], earlier[message]
    earlier.update((start, message))
    if Role.FINDING in line.roles:
        return max(0.45, 0.97**alike * 0.95**same)
    return max(0.3, 0.95**alike * 0.8**same) if line.is_failure else 0.8 ** max(alike, same)


def _own_score(line: RankedLine) -> float:
    return next((score for role, score in _OWN_SCORES.items() if role in line.roles), 0.0)


def _context(lines: list[RankedLine], index: int) -> Iterator[tuple[RankedLine, float]]:
    """Yield the lines around a sign, each with the share of the sign's score that it gets."""
    is_failure = lines[index].is_failure
    yield from _one_side(lines, index, 1, 0.9 if is_failure else 0.65)
    yield from _one_side(lines, index, -1, 0.75 if is_failure else 0.5)
    if not is_failure:
        return
    if place := _place_after(lines, index):
        yield place, 0.8
    for other in range(index - 1, max(-1, index - _HEADING_REACH), -1):
        if Role.HEADING in lines[other].roles:
            yield lines[other], 0.9 if lines[index].number - lines[other].number <= _REACH else 0.5
            return


def _place_after(lines: list[RankedLine], index: int) -> RankedLine | None:
    """Find the user's own place in a failure's message, however long a diff or a library's trace comes first."""
    for line in lines[index : index + _REACH]:
        if Role.PLACE in line.roles and Role.NOISE not in line.roles:
            return line
        if not (line.body[:1].isspace() or not line.body or line.roles & (Role.DETAIL | FAILED)):
            break
    return None


def _one_side(lines: list[RankedLine], index: int, step: int, share: float) -> Iterator[tuple[RankedLine, float]]:
    """Walk away from a sign. Its message goes on through details and indented lines, and ends at routine ones."""
    sign, has_frame = lines[index], False
    for other in range(index + step, len(lines) if step > 0 else -1, step):
        line = lines[other]
        is_next_section = step > 0 and line.roles & (Role.HEADING | Role.EPILOGUE)
        if abs(line.number - sign.number) > _REACH or share < 0.2 or is_next_section:
            return
        taken, passed_on = _as_context(line, follows=step > 0)
        if Role.NOISE in line.roles and not has_frame:
            taken = 0.6 if abs(other - index) <= 3 and Role.DETAIL in line.roles else 0  # where it was raised
        has_frame |= Role.DETAIL in line.roles and Role.NOISE in line.roles
        yield line, share * taken
        share *= passed_on
        if Role.HEADING in line.roles:
            return


def _as_context(line: RankedLine, follows: bool) -> tuple[float, float]:
    """Return how much of a sign's score a line takes, and how much it passes on to the next."""
    if Role.NOISE in line.roles:
        return 0, 0.99
    if line.is_routine:
        return 0 if Role.ROUTINE in line.roles else 0.4, 0.6
    if not line.has_words:
        return 0.5, 0.93
    if line.roles & (Role.DETAIL | Role.FINDING):
        return 1, 0.96 if follows and Role.PLACE not in line.roles else 0.93
    if line.body.startswith((" ", "\t")):
        return 0.85 if follows else 0.6, 0.93
    if line.is_failure:
        return 0, 0.85
    return 0.75 if follows else 0.6, 0.85


def _score_ends(lines: list[RankedLine], end: int) -> None:
    """Score the first line, the summaries, and the last lines."""
    lines[0].score = 0.0 if Role.NOISE in lines[0].roles else 0.3
    summaries = [line for line in lines if Role.SUMMARY in line.roles and Role.NOISE not in line.roles]
    for age, line in enumerate(reversed(summaries)):
        line.score = 0.9 * 0.85**age
    for age, line in enumerate(line for line in reversed(summaries) if line.roles & (FAILED | Role.TROUBLE)):
        line.score = max(line.score, 0.9 * 0.9**age)
    is_explained = any(Role.FINDING in line.roles for line in lines[: end + 1][-_REACH:])
    score = 0.7
    for line in reversed(lines[: end + 1]):
        if score < WORTH_SHOWING:
            break
        if line.has_words and Role.NOISE not in line.roles:
            line.score = max(line.score, score)
            score *= 0.6 if line.is_routine else 0.8 if is_explained else 0.96
    lines[end].score = 1.0


def offer_spare_room(lines: list[RankedLine]) -> None:
    """Give reserves in a log whose cause is uncertain: before its end, before a failed step's, and around errors."""
    if not lines:
        return
    end = _end_of(lines)
    if any(line.is_real_error and line.relevance > 0.8 for line in lines[: end + 1][-_CERTAIN_WITHIN:]):
        return
    _spread(lines, end, -1, 0.5, 120)
    failed_steps = (index for index in range(end) if Role.VERDICT | Role.BAD_NUMBER in lines[index].roles)
    for order, index in enumerate(islice(failed_steps, _MAX_SIGNS_WITH_CONTEXT)):
        _spread(lines, index, -1, 0.6 * 0.9**order, 50)  # the first often brings on the others
    for index, line in enumerate(lines):
        if line.is_real_error and line.relevance >= 0.5 and not line.is_repeat:
            _spread(lines, index, 1, 0.9 * line.relevance, 10)
            _spread(lines, index, -1, 0.7 * line.relevance, 5)
    best: dict[int, RankedLine] = {}
    for line in sorted(lines, key=lambda each: (each.score >= WORTH_SHOWING, round(each.reserve, 1), -each.number)):
        best[line.group] = line
    for line in lines:
        if (line.times >= _ROUTINE_REPEATS or line.is_failure) and best[line.group] is not line:
            line.reserve = 0.0


def _spread(lines: list[RankedLine], index: int, step: int, reserve: float, half_way: int) -> None:
    """Walk away from a line, with a reserve that has halved after `half_way` lines."""
    distance = 0
    for other in range(index, len(lines) if step > 0 else -1, step):
        line = lines[other]
        if abs(line.number - lines[index].number) > 6 * half_way:
            return
        is_noise = Role.NOISE in line.roles and not (step > 0 and distance <= _FRAMES_AFTER_AN_ERROR)
        if line.has_words and not (is_noise or line.roles & (Role.ROUTINE | Role.PASSED)):
            weight = (_IN_A_PASSED_STEP if line.has_passed else 1) * (0.8 if line.is_routine else 1)
            line.reserve = max(line.reserve, weight * reserve * 0.5 ** (distance / half_way))
            distance += 1


def _keep_one(group: list[RankedLine], needed_again: set[int]) -> None:
    """Leave a score to one line of a group: the first, unless only a later one is worth showing."""
    first = group[0]
    shown = first if first.score >= WORTH_SHOWING else max(group, key=lambda line: line.score)
    for line in group:
        line.is_repeat = line is not shown
        if line.is_repeat:
            line.score = line.score * 0.8 if line.number in needed_again else 0.0


def repeats(bodies: list[str], numbers_matter: list[bool]) -> list[list[int]]:
    """Group the indexes of the lines that differ only in numbers or ids. Each index is in one group."""
    by_template: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    masked = without_ids("\n".join(bodies))
    forms = zip(*(text.split("\n") for text in (masked, without_numbers(masked))), strict=True)
    for index, (exact, template) in enumerate(forms):
        by_template[template][exact if numbers_matter[index] else without_lone_numbers(exact)].append(index)
    groups: list[list[int]] = []
    for variants in by_template.values():
        everyone = sorted(index for each in variants.values() for index in each)
        most = _MAX_PLACES if numbers_matter[everyone[0]] else _MAX_NAMES
        groups += variants.values() if len(variants) <= most else [everyone]
    return groups
