"""Grouping findings by their cause, and listing the causes within a budget."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from prockeep.findings.finding import FindingKind, Findings, Label, LogFinding
from prockeep.model.results.base import FindingCounts
from prockeep.text.budgets import Budget
from prockeep.text.printable import shortened
from prockeep.text.roles import Role, pattern_of
from prockeep.text.templates import template

_QUOTED = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|‘[^’]*’|`[^`]*`)""")
_EXCEPTION = re.compile(r"(?![\w.$]*(?i:assert|comparison))(?:[\w.$]*(?:Error|Exception)\b|\w+\.[\w.]+: |called `)")
_CAUGHT = re.compile(r"""<\w+ (\w+(?:Error|Exception))\((['"])(.*?)\2\)>""")  # a test client keeps it in its result
_NAMES_SOMETHING = re.compile(r"""(?!.*\b(?:None|null|undefined|nil)).*(?:['"`]\w|\w\(\))""")
_WORD = re.compile(rf"{_QUOTED.pattern}|\S+")
_ADDRESS = re.compile(r"\b0x[0-9a-f]{8,}")
_HAS_VALUE = re.compile(r"""[\d'"]""")
_TEST_FILE = re.compile(r"(?i:(?:^|[/._-])(?:tests?|specs?)(?:[/._-]|$))|[a-z]Tests?\.")
_LONGEST_NAME = 90
_SHORTEST_ENTRY = 15
_CHANGED_LINE = re.compile(r"\s*[-+](?! *(?:Expected|Received|Snapshot|actual|where|and)\b)(?:\s|[^-+])")
_FEW_TESTS = 5
_TEST_PLACES = 5
_NO_MESSAGE = "failed, with no message in the output"
_ROOM_FOR_THE_REST = 50  # the line that counts the causes which do not fit
_ONE_DIGIT = str.maketrans("23456789", "1" * 8)
_cached_template = lru_cache(1000)(template)
_is_test_file = lru_cache(1000)(_TEST_FILE.search)


class Cause(NamedTuple):
    """Findings that look like one fault. The first stands for them all; one that lies outside the tests is best."""

    findings: list[LogFinding]
    label: Label | None = None

    @property
    def first(self) -> LogFinding:
        return self.findings[0]


def group(findings: Iterable[LogFinding]) -> list[Cause]:
    """List the causes: diagnostics in their order, since one often brings on the next, and then tests by number."""
    at_one_place: dict[object, list[LogFinding]] = defaultdict(list)
    for each in map(_unwrapped, findings):
        key: object = (each.place, _shape(each.message)) if each.name and each.place else each.message
        key = each.place if each.is_indirect and each.place else key
        at_one_place[each.tool, each.kind, key].append(each)
    anywhere: dict[object, list[LogFinding]] = defaultdict(list)
    for own_mark, alike in at_one_place.items():
        marks = {_mark_across_places(each) for each in alike}
        anywhere[(len(marks) == 1 and marks.pop()) or own_mark] += alike
    causes = [Cause(sorted(alike, key=lambda each: (_is_in_test(each), each.line))) for alike in anywhere.values()]
    return sorted(causes, key=lambda each: 1 / len(each.findings) if each.first.kind is FindingKind.TEST else 0)


def group_by_label(findings: list[LogFinding], labels: Mapping[int, Label]) -> list[Cause]:
    """List the causes of the new findings first. `labels` goes by each finding's line."""
    return [
        cause._replace(label=label)
        for label in (*Label, None)
        for cause in group(each for each in findings if labels.get(each.line) is label)
    ]


def _unwrapped(finding: LogFinding) -> LogFinding:
    """Put the exception behind a failed assertion in its place, if the assertion shows one."""
    caught = next(filter(None, map(_CAUGHT.search, (finding.message, *finding.more))), None) if finding.name else None
    if not caught:
        return finding
    message = f"{caught[1]}: {caught[3]!r}" if caught[1] == "KeyError" else f"{caught[1]}: {caught[3]}"
    return finding._replace(message=message, more=())


def _is_in_test(finding: LogFinding) -> bool:
    return bool(finding.name) and not (finding.place and not _is_test_file(finding.place.file))


def _shape(message: str) -> str:
    return _template(_QUOTED.sub("#", message))


def _template(message: str) -> str:
    """Thousands of messages may differ only in digits, and are then gone through once."""
    return _cached_template(message.translate(_ONE_DIGIT))


def _mark_across_places(finding: LogFinding) -> str | None:
    """Return what failures at different places must share to have one cause, or None if only the place can tell.

    Two bare `assert False` are two faults. So are two `None`s at different places in the code under test.
    """
    message = finding.message
    if not finding.name:
        return None
    if _EXCEPTION.match(message):
        return _template(message) if _is_in_test(finding) or _NAMES_SOMETHING.match(message) else None
    text = message if _HAS_VALUE.search(message) else "\n".join([message, *_compared(finding)])
    return _ADDRESS.sub("", text) if _is_in_test(finding) and _HAS_VALUE.search(text) else None


def _compared(finding: LogFinding) -> list[str]:
    """Return the rest of a message, less pytest's account of where the values came from."""
    return [line for line in finding.more if not re.match(r" *\+ +(?:where|and) ", line)]


def counts(findings: Findings, grouped: list[Cause] | None = None) -> FindingCounts | None:
    """Count the findings, if the count is known. That of their causes is not, if a message is missing or cut.

    `grouped` has the causes of the failures, if they are known already.
    """
    if not (findings.is_whole and findings.found):
        return None
    kinds, failures = Counter(each.kind for each in findings.found), findings.failures
    causes = len(grouped or group(failures)) if all(each.is_explained for each in failures) else None
    return FindingCounts(kinds[FindingKind.TEST], kinds[FindingKind.ERROR], kinds[FindingKind.WARNING], causes)


def in_one_line(cause: Cause, limit: int) -> str:
    first = cause.first
    if not (first.name or (first.is_indirect and first.place)):
        return shortened(_headline(first, limit), limit)
    where = f"  {first.place or first.suite + first.name}"
    if not first.message:
        return shortened(f"{first.suite}{first.name} {_NO_MESSAGE}", limit)
    message = " ".join([first.message, *(line.strip() for line in first.more[:2] if first.message.endswith(":"))])
    return shortened(shortened(message, max(limit // 2, limit - len(where))) + where, limit)


class _Detail(NamedTuple):
    """How much an entry shows."""

    chars: int  # of each line
    lines: int
    names: int
    places: int


_DETAILS = (_Detail(110, 0, 1, 2), _Detail(200, 2, 2, 10), _Detail(300, 5, 2, 50), _Detail(500, 14, 2, 500))


def listing(causes: list[Cause], budget: Budget) -> str:
    """Give each cause its line first, and only then give each in turn more detail."""
    entries: dict[int, str] = {}
    room = budget.size - _ROOM_FOR_THE_REST
    if sum(budget.cost(_entry(each, _DETAILS[0])) for each in causes[: room // _SHORTEST_ENTRY + 1]) > room:
        causes = _by_rule(causes)
    for index in _unlike_ones_first(causes):
        if (cost := budget.cost(entry := _entry(causes[index], _DETAILS[0]))) > room:
            break
        entries[index], room = entry, room - cost
    if causes and not entries:  # a part of the first says more than a count
        spare = _ROOM_FOR_THE_REST * (len(causes) == 1)
        if entry := _cut_entry(causes[0], budget._replace(size=room + spare)):
            return entry + _the_rest(causes[1:])
    for detail in _DETAILS[1:]:
        for index in sorted(entries):
            entry = _entry(causes[index], detail)
            if (cost := budget.cost(entry) - budget.cost(entries[index])) <= room:
                entries[index], room = entry, room - cost
    text = "".join(entries[index] for index in sorted(entries))
    return text + _the_rest([each for index, each in enumerate(causes) if index not in entries])


def _the_rest(causes: list[Cause]) -> str:
    return f"[{len(causes)} more not listed, from line {min(each.first.line for each in causes)}]\n" if causes else ""


def _cut_entry(cause: Cause, budget: Budget) -> str:
    limits = range(budget.size, _SHORTEST_ENTRY, -_SHORTEST_ENTRY)
    entries = (f"{len(cause.findings)}x {in_one_line(cause, each)}  [line {cause.first.line}]\n" for each in limits)
    return next((each for each in entries if budget.cost(each) <= budget.size), "")


def _by_rule(causes: list[Cause]) -> list[Cause]:
    """Join the diagnostics that differ only in a name or a number, as those of one linter's rule do."""
    alike: dict[tuple[Label | None, object], list[LogFinding]] = defaultdict(list)
    for index, cause in enumerate(causes):
        alike[cause.label, index if cause.first.name else _shape(cause.first.message)] += cause.findings
    return [Cause(sorted(findings, key=lambda each: each.line), label) for (label, _), findings in alike.items()]


def _unlike_ones_first(causes: list[Cause]) -> list[int]:
    """Order the causes so that a hundred of one kind cannot keep out the only one of another."""
    seen: Counter[str] = Counter()
    turns = []
    for each in causes:
        seen[shape := _shape(each.first.message)[:30]] += 1
        turns.append(seen[shape])
    return sorted(range(len(causes)), key=lambda index: (causes[index].label is not Label.NEW, turns[index]))


def _headline(finding: LogFinding, limit: int) -> str:
    """Give a diagnostic as its tool has printed it, with its place."""
    line, place = " ".join(finding.first_line.split()), finding.place
    line += "" if " ".join(finding.message.split()) in line else f" {finding.message}"
    return shortened(line, limit) + (f"  {place}" if place and place.file not in line else "")


def _entry(cause: Cause, detail: _Detail) -> str:
    first, findings = cause.first, cause.findings
    detail = _DETAILS[0] if cause.label is Label.SEEN else detail
    if first.name:
        names_all = not first.message or len(findings) <= _FEW_TESTS
        names = _some(_names(findings), detail.places if names_all else detail.names)
        parts = [shortened(first.message or _NO_MESSAGE, detail.chars), str(first.place or ""), f"({names})"]
    else:
        parts = [_headline(first, detail.chars + _LONGEST_NAME)]
    lines = [shortened(line, detail.chars) for line in _evidence(first, detail.lines)]
    if detail.lines and (values := [shortened(each, detail.chars // 5) for each in _values(findings)]):
        lines.append(f"values: {_some(values, 1 + detail.lines // 2, '; ')}")
    # Each place of a diagnostic needs an edit. Those of tests only help if the fault has no place in the code.
    others = [each for each in findings if _is_in_test(each) == _is_in_test(first)]
    places = [str(each) for each in dict.fromkeys(one.place for one in others) if each and each != first.place]
    if places and cause.label is not Label.SEEN:
        most = min(detail.places, _TEST_PLACES) if _is_in_test(first) else detail.places
        lines.append(f"also at {_some(places, most)}")
    label = f"; {cause.label}" if cause.label else ""
    headline = f"{len(findings)}x {'  '.join(filter(None, parts))}  [line {first.line}{label}]"
    return "\n  ".join([headline, *lines]) + "\n"


def _names(findings: list[LogFinding]) -> list[str]:
    first, *rest = findings
    names = [first.suite + first.name, *(each.suite * (each.suite != first.suite) + each.name for each in rest)]
    return [shortened(name, _LONGEST_NAME) for name in names]


def _some(items: list[str], most: int, joint: str = ", ") -> str:
    is_cut = len(items) > most + 1
    return joint.join([*items[:most], f"{len(items) - most} more"] if is_cut else items)


def _evidence(finding: LogFinding, most: int) -> list[str]:
    """Choose from the failing code, the rest of the message and the end of the test's output."""
    if not most:
        return []
    more, output = _without_noise(finding.more), _without_noise(finding.printed)
    lines = [f"> {finding.source}"] if finding.source else []
    lines += textwrap.dedent("\n".join(more)).split("\n") if more else []
    shown = lines if len(lines) <= most + 1 else _most_telling(lines, most, finding)
    printed = output[-room:] if (room := min(most - len(lines), most // 2)) > 0 else []
    unshown = len(lines) - len(shown) + len(output) - len(printed)
    return [*shown, *(f"printed: {line}" for line in printed), *[f"and {unshown} more lines"] * bool(unshown)]


def _without_noise(lines: Sequence[str]) -> list[str]:
    noise = set(pattern_of(Role.NOISE).matching_lines("\n".join(lines).encode()))
    return [line for index, line in enumerate(lines) if index not in noise]


def _most_telling(lines: list[str], most: int, finding: LogFinding) -> list[str]:
    """Take the changed lines of a diff before its context, and the user's own code before a library's."""
    own = str(finding.place) if finding.is_indirect else "> "
    best = sorted(range(len(lines)), key=lambda at: not (lines[at].startswith(own) or _CHANGED_LINE.match(lines[at])))
    return [lines[at] for at in sorted(best[:most])]


def _values(findings: list[LogFinding]) -> list[str]:
    """List the words in which the messages differ, with the most frequent first."""
    texts = Counter(_ADDRESS.sub("0x…", each.message) for each in findings)
    if len(texts) == 1 and findings[0].name:
        texts = Counter(_ADDRESS.sub("0x…", " ".join(_compared(each)[:4])) for each in findings)
    if len(texts) < 2 or findings[0].is_indirect:
        return []
    words = [_WORD.findall(text) for text, _ in texts.most_common()]
    start = _shared(words)
    end = _shared([each[start:][::-1] for each in words])
    values = (" ".join(each[start : len(each) - end]) for each in words)
    return [value + f" ({times}x)" * (times > 1) for value, (_, times) in zip(values, texts.most_common(), strict=True)]


def _shared(lists: list[list[str]]) -> int:
    """Count the words with which all lists begin."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))))
