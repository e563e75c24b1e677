"""One pass over a log of any size, which keeps the few thousand lines that a digest might want.

Only the first line with each key is examined, so a log costs little more than cutting it into batches.
"""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice
from typing import NamedTuple

from prockeep.findings.digest.batches import Batch, LineBlock, batches, keys_of
from prockeep.findings.extraction import OF_RUNS, Extractor
from prockeep.text.prefixes import without_known_prefix
from prockeep.text.roles import FAILED, Role, pattern_of

_FIRST_LINES, _LAST_LINES = 20, 600
_RECENT_BYTES = 1 << 20
_SEARCHED_BYTES = 8 << 20  # further on, the first line of a finding is known only by its key
_BEFORE, _AFTER = 60, 60  # lines around a failure; a lesser sign gets a sixth of that
_WINDOWS_AT_EACH_END = 120  # of each kind of sign
_WINDOWS_FOR_A_KEY = 12
_SIGNS_IN_A_BATCH = 200
_MAX_KEYS, _MAX_KEY_BYTES = 100_000, 24 << 20
_MAX_FIRSTS = 20_000
_MAX_UNUSUAL = 300
_USUAL_FROM = 4  # this many lines that begin alike are routine


class KeptLine(NamedTuple):
    number: int
    text: str
    weight: int  # 1, plus the lines like it that were not kept
    is_unusual: bool


class Survey(NamedTuple):
    candidates: list[KeptLine]
    first_line: int
    last_line: int
    is_skimmed: bool = False  # then only failures were counted throughout


def survey(blocks: Iterable[LineBlock], extractor: Extractor | None = None) -> Survey:
    """Go through a log. An `extractor` gets it in the same pass, and is told cheaply where to look."""
    surveyor = _Surveyor()
    for batch in batches(blocks):
        surveyor.add(batch)
        if extractor:
            extractor.add(LineBlock(batch.first_line, batch.text), surveyor.has_opening(batch))
    return surveyor.result()


def family_of(body: str) -> str:
    """Return the first word of a line, without digits. Lines of one family usually report the same kind of step."""
    word = next((word for word in body[:120].split() if any(map(str.isalpha, word))), "")
    return "".join(filter(str.isalpha, word.partition("/")[0].partition("_")[0]))


class _Window(NamedTuple):
    """The lines around a sign of failure."""

    first_line: int
    lines: list[bytes]


class _Windows:
    """The first and the last windows of one kind. A compiler's first errors matter most, and a server's last."""

    def __init__(self, before: int, after: int) -> None:
        self.before, self.after = before, after
        self._first: list[_Window] = []
        self._last: deque[_Window] = deque(maxlen=_WINDOWS_AT_EACH_END)

    def add(self, window: _Window) -> None:
        (self._first if len(self._first) < _WINDOWS_AT_EACH_END else self._last).append(window)

    def __iter__(self) -> Iterator[_Window]:
        return chain(self._first, self._last)


class _Surveyor:
    """Takes a log batch by batch, and keeps its ends, its unusual lines and the windows around its signs."""

    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()
        self._key_bytes = 0
        self._firsts: dict[bytes, tuple[int, bytes]] = {}
        self._failures, self._troubles = _Windows(_BEFORE, _AFTER), _Windows(_BEFORE // 6, _AFTER // 6)
        self._wanted: dict[bytes, tuple[_Windows, int]] = {}  # keys of signs, and how many more windows each may have
        self._unfinished: list[tuple[_Window, int]] = []  # windows that reach into the next batch, and how far
        self._head: _Window | None = None
        self._recent: deque[Batch] = deque()
        self._recent_bytes = self._read_bytes = 0
        self._is_skimmed = False
        self._opening_keys: set[bytes] = set()

    def has_opening(self, batch: Batch) -> bool:
        """Tell whether the batch that was added last may have the first line of a finding."""
        if self._read_bytes <= _SEARCHED_BYTES:
            return OF_RUNS.openings.occurs_in(batch.text)
        return bool(self._opening_keys) and not self._opening_keys.isdisjoint(batch.keys)

    def add(self, batch: Batch) -> None:
        self._is_skimmed |= batch.is_skimmed
        keys, known = batch.keys, len(self._counts)
        self._counts.update(keys)
        new_keys = list(islice(reversed(self._counts), len(self._counts) - known))[::-1]
        if new_keys or self._unfinished or not self._wanted.keys().isdisjoint(keys):
            self._examine(batch, new_keys)
        self._recent.append(batch)
        self._read_bytes += len(batch.text)
        self._recent_bytes += len(batch.text)
        while self._recent_bytes - len(self._recent[0].text) >= _RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().text)
        self._key_bytes += sum(map(len, new_keys))
        if len(self._counts) > _MAX_KEYS or self._key_bytes > _MAX_KEY_BYTES:
            self._forget()

    def _examine(self, batch: Batch, new_keys: list[bytes]) -> None:
        first_line = batch.first_line
        lines = _lines_of(batch)
        keys = batch.keys
        indexes = batch.indexes
        self._head = self._head or _Window(first_line, lines[:_FIRST_LINES])
        unfinished, self._unfinished = self._unfinished, []
        for window, missing in unfinished:
            if window.first_line + len(window.lines) == first_line:
                self._extend(window, lines, 0, missing)
        if new_keys:
            index_of = dict(zip(reversed(keys), reversed(indexes), strict=True))
            firsts = [lines[index_of[key]] for key in new_keys]
            self._find_signs(new_keys, firsts)
            room = _MAX_FIRSTS - len(self._firsts)
            self._firsts.update((key, (first_line + index_of[key], lines[index_of[key]])) for key in new_keys[:room])
        earlier = None
        for index, key in compress(zip(indexes, keys, strict=True), map(self._wanted.__contains__, keys)):
            windows, left = self._wanted.pop(key)
            if left > 1:
                self._wanted[key] = windows, left - 1
            if index < windows.before and earlier is None:
                earlier = self._lines_before(first_line)
            before = [*(earlier or ()), *lines[max(0, index - windows.before) : index]][-windows.before :]
            windows.add(window := _Window(first_line + index - len(before), before))
            self._extend(window, lines, index, windows.after)

    def _find_signs(self, keys: list[bytes], lines: list[bytes]) -> None:
        block = b"\n".join(lines)
        if len(self._opening_keys) < _MAX_KEYS:
            self._opening_keys.update(keys[index] for index in OF_RUNS.openings.matching_lines(block))
        lesser = Role.TROUBLE | Role.WARNING | Role.SUMMARY | Role.PASSED
        for roles, windows in ((lesser, self._troubles), (FAILED, self._failures)):
            for index in islice(pattern_of(roles, True).matching_lines(block), _SIGNS_IN_A_BATCH):
                if not pattern_of(Role.ROUTINE, True).occurs_in(lines[index]):
                    self._wanted[keys[index]] = windows, _WINDOWS_FOR_A_KEY if windows is self._failures else 2

    def _extend(self, window: _Window, lines: list[bytes], start: int, size: int) -> None:
        window.lines.extend(lines[start : start + size])
        if (missing := start + size - len(lines)) > 0:
            self._unfinished.append((window, missing))

    def _lines_before(self, number: int) -> list[bytes]:
        lines = _lines_of(self._recent[-1]) if self._recent else []
        return lines[-_BEFORE:] if lines and self._recent[-1].first_line + len(lines) == number else []

    def _forget(self) -> None:
        """Bound the memory that a log of ever new lines takes. Counts stay only for the lines in the windows."""
        kept = keys_of(line for window in self._failures for line in window.lines)
        self._counts = Counter({key: self._counts[key] for key in kept})
        self._wanted = {key: each for key, each in self._wanted.items() if key in self._counts}
        self._key_bytes = 0

    def _unusual(self) -> dict[int, bytes]:
        """Return the lines that stand out by their form alone, as long as they are few."""
        families = [family_of(without_known_prefix(line.decode())) for _, line in self._firsts.values()]
        sizes: Counter[str] = Counter()
        for key, family in zip(self._firsts, families, strict=True):
            sizes[family] += self._counts[key]
        rare = dict(compress(self._firsts.values(), (sizes[family] < _USUAL_FROM for family in families)))
        seen_once = dict(first for key, first in self._firsts.items() if self._counts[key] < _USUAL_FROM)
        return next((each for each in (seen_once, rare) if len(each) * 10 <= _MAX_UNUSUAL), {})

    def result(self) -> Survey:
        if not self._head:
            return Survey([], 1, 0)
        tail: list[tuple[int, bytes]] = []
        while self._recent and len(tail) < _LAST_LINES:
            batch = self._recent.pop()
            tail[:0] = enumerate(_lines_of(batch), batch.first_line)
        unusual = {} if self._is_skimmed else self._unusual()
        kept = dict(tail[-_LAST_LINES:]) | unusual | dict(islice(self._firsts.values(), _MAX_UNUSUAL))
        for window in chain([self._head], self._failures, self._troubles):
            kept.update(enumerate(window.lines, window.first_line))
        numbers = sorted(kept)
        keys = dict(zip(numbers, keys_of(kept[number] for number in numbers), strict=True))
        not_kept = {key: self._counts[key] - times for key, times in Counter(keys.values()).items()}
        candidates = [
            KeptLine(number, kept[number].decode(), 1 + max(0, not_kept.pop(key, 0)), number in unusual)
            for number, key in keys.items()
        ]
        return Survey(candidates, self._head.first_line, tail[-1][0], self._is_skimmed)


def _lines_of(batch: Batch) -> list[bytes]:
    return batch.text.split(b"\n")[:-1]
