"""Pairing the lines of two logs, to find those that only one has.

Lines are *equal* if they differ only in ids and times, and *alike* if they also differ in numbers that do not matter.
Telling that takes slow regexes. So it is done once for each shape, which is a line with every digit made a 1.
"""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from functools import cache
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

from prockeep.findings.digest.batches import LineBlock
from prockeep.text.patterns import AsciiPattern
from prockeep.text.roles import Role, pattern_of
from prockeep.text.templates import with_ids_covered, without_numbers

_TIMESTAMP_LEFT = "\ufeff#[] "  # only one of the runs may have had timestamps
_OUTCOMES = "passed|passing|failed|failing|failures?|errors?|warnings?|skipped|ignored|pending|deselected|problems?"
_RESULTS = (  # in such a line, every number matters
    rf"(?i:\b\d+ (?:tests? )?(?:{_OUTCOMES})\b|\b(?:{_OUTCOMES}|tests run)[:=] ?\d)",
    r"^[#ℹ] (?:tests|pass|fail|skipped) \d|\bRan \d+ tests?\b",
    r"(?i:\b(?:assert\w*|expected|actual|received|got|want(?:ed)?)\b\D{0,30}\d)",
)
_STATUSES = (  # each ends in a number that matters, and if that tells of a failure, the others do too
    r"""(?i:\b(?:status(?:[_ ]?code)?|exit(?:ed)?(?: with)?(?: code)?|returned|signal|errno)"?[=: ]+"?\d+\b)""",
    r"""(?:HTTP(?:/[\d.]+)?"?|\b(?:GET|POST|PUT|PATCH|DELETE) \S+(?: ->)?) \d\d\d\b""",
)
_STATUS = re.compile("|".join(_STATUSES).encode())
_DIGITS, _HEX_DIGITS = (bytes.maketrans(each, b"1" * len(each)) for each in (b"0123456789", b"0123456789abcdef"))
# A hash or a UUID, once all hex digits are 1. It starts with a literal, which `re` finds many times faster.
_LONG_ID = re.compile(rb"11111111(?<![A-Za-z0-9].{8})(?:(?:-1111){3}-1{12}|1*+)(?![A-Za-z0-9])")
_HEX_PREFIX = re.compile(rb"(?<![A-Za-z0-9])1x(?=[1a-fA-F])")
_HEALTHY = frozenset(b"%d" % status for status in (0, *range(100, 400)))
_NUMBER, _COVERED = re.compile(rb"1+"), re.compile("#+")
_SHAPE_BYTES, _MOST_SHAPE_BYTES = 600, 64 << 20  # what one takes beside its text, and what all may
_BLANK = 0


Blocks = Callable[[], Iterable[LineBlock]]  # reads a log from its start
_Picker = Callable[[bytes], object]  # takes some numbers from a line


class _Shape(NamedTuple):
    template: int  # a hash
    numbers_that_matter: _Picker | None
    text: int  # a hash of all but its ids
    numbers: _Picker  # apart from those in ids


class _Shapes:
    """Knows the shapes that it has met lately."""

    def __init__(self) -> None:
        self._known: dict[bytes, _Shape] = {}
        self._size = 0

    def of_lines(self, text: bytes) -> list[_Shape]:
        shaped = bytearray(text.translate(_DIGITS))
        for found in _LONG_ID.finditer(text.translate(_HEX_DIGITS)):
            shaped[found.start() : found.end()] = found[0]
        lines = bytes(shaped).split(b"\n")[:-1]
        with suppress(KeyError):
            return list(map(self._known.__getitem__, lines))
        if self._size > _MOST_SHAPE_BYTES:
            self._known, self._size = {}, 0
        new = list(set(lines).difference(self._known))
        self._known.update(zip(new, _examined(new), strict=True))
        self._size += sum(map(len, new)) + _SHAPE_BYTES * len(new)
        return list(map(self._known.__getitem__, lines))


def _examined(shapes: list[bytes]) -> Iterator[_Shape]:
    joined = b"\n".join(shapes)
    results, statuses = (set(_pattern(each).matching_lines(joined)) for each in (_RESULTS, _STATUSES))
    covered = with_ids_covered(_HEX_PREFIX.sub(b"0x", joined).decode())
    masked = _COVERED.sub("#", covered)
    forms = zip(covered.encode().split(b"\n"), masked.split("\n"), without_numbers(masked).split("\n"), strict=True)
    for index, (line, text, template) in enumerate(forms):
        numbers = [slice(*each.span()) for each in _NUMBER.finditer(line)]
        mattering = []
        if index in results:
            template = text = " ".join(text.strip("=_ ").split())
            mattering = numbers
        elif index in statuses:
            ends = {each.end() for each in _STATUS.finditer(shapes[index])}
            mattering = [each for each in numbers if each.stop in ends]
        picker = itemgetter(*mattering) if mattering else None
        yield _Shape(_hash(template), picker, _hash(text), itemgetter(*numbers or [slice(0)]))


@cache
def _pattern(regexes: tuple[str, ...]) -> AsciiPattern:
    return AsciiPattern("|".join(regexes))


def _hash(text: str) -> int:
    return hash(text) if (text := text.strip(_TIMESTAMP_LEFT)) else _BLANK


class _KeyedLog:
    """A log with a key for each line, which is the same for lines that are alike. A million keys fit in memory."""

    def __init__(self, read: Blocks, shapes: _Shapes) -> None:
        self._read, self._shapes = read, shapes
        self._keys: list[tuple[int, array[int]]] = []  # of each block, with its first line
        self.counts = Counter[int]()
        for block in read():
            lines = zip(shapes.of_lines(block.text), block.text.split(b"\n"), strict=False)
            keys = [
                hash((template, picked if (picked := picker(line)) in _HEALTHY else numbers(line)))
                if picker
                else template
                for (template, picker, _, numbers), line in lines
            ]
            for index in pattern_of(Role.BAD_NUMBER).matching_lines(block.text):
                keys[index] = hash((keys[index], "!"))
            self.counts.update(keys)
            self._keys.append((block.first_line, array("q", keys)))

    def among(self, wanted: Set[int]) -> Iterator[tuple[int, int, int]]:
        """Read the lines with some keys again. Each gives its number, its key, and a hash that equal lines share."""
        blocks = ((first, keys) for first, keys in self._keys if not wanted.isdisjoint(keys))
        left = {number: key for first, keys in blocks for number, key in enumerate(keys, first) if key in wanted}
        for block in takewhile(lambda _: left, self._read()):
            numbers = range(block.first_line, block.first_line + block.text.count(b"\n"))
            if not left.keys().isdisjoint(numbers):
                lines = zip(numbers, self._shapes.of_lines(block.text), block.text.split(b"\n"), strict=False)
                for number, shape, line in lines:
                    if number in left:
                        yield number, left.pop(number), hash((shape.text, shape.numbers(line)))


def new_lines_of(own: Blocks, other: Blocks) -> set[int]:
    """Find the lines that another log lacks, or has less often. Among those that are alike, equal ones pair first."""
    shapes = _Shapes()
    now, before = _KeyedLog(own, shapes), _KeyedLog(other, shapes)
    surplus = now.counts - before.counts
    del surplus[_BLANK]
    free, unpaired, new = Counter(equal for _, _, equal in before.among(surplus.keys())), [], set()
    for number, key, equal in now.among(surplus.keys()):
        if free.get(equal):
            free[equal] -= 1
        else:
            unpaired.append((number, key))
    for number, key in reversed(unpaired):
        if surplus[key] > 0:
            surplus[key] -= 1
            new.add(number)
    return new
