"""A log in batches of lines. The middle of a very long one is skimmed: a regex picks out the few lines that matter."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from prockeep.findings.digest.long_lines import cut
from prockeep.text.roles import FAILED, Role, pattern_of

_BATCH_BYTES = 128 << 10  # at least
_HEX_DIGITS = b"0123456789abcdef"
LONGEST_LINE = 2000
_WHOLE_START_BYTES = 8 << 20
_WHOLE_END_BATCHES = 6
_PAUSED_BATCHES = 30
# What to look for, and at most how many such lines. Where even failures abound, reading all lines in bulk is quicker.
_SEARCHES = ((FAILED | Role.TROUBLE | Role.BAD_NUMBER, 20), (FAILED, 200))


class LineBlock(NamedTuple):
    first_line: int
    text: bytes  # clean lines, each with its newline


class Batch(NamedTuple):
    """Some lines, with a rough key for each that is worth a look."""

    first_line: int
    text: bytes
    keys: list[bytes]  # of the lines that are worth a look
    indexes: Sequence[int]  # of those lines
    is_skimmed: bool = False


def _keys_in(text: bytes) -> list[bytes]:
    """Tell lines apart in bulk by a rough key: their text without hex digits, and whether a number reports failure."""
    keys = text.translate(None, _HEX_DIGITS).split(b"\n")[:-1]
    for index in pattern_of(Role.BAD_NUMBER).matching_lines(text):
        keys[index] += b"1"
    return keys


def keys_of(lines: Iterable[bytes]) -> list[bytes]:
    return _keys_in(b"".join(line + b"\n" for line in lines))


def batches(blocks: Iterable[LineBlock]) -> Iterator[Batch]:
    """Cut a log into batches. Its start and its end are taken whole, and what lies between is skimmed."""
    size, skimmer, ahead = 0, _Skimmer(), deque[Future[Batch]]()
    with ThreadPoolExecutor(1, "skim") as thread:  # RE2 releases the GIL, so it works while more is read
        for block in joined(blocks):
            if (size := size + len(block.text)) <= _WHOLE_START_BYTES:
                yield _whole(block)
                continue
            ahead.append(thread.submit(skimmer.skim, block))
            if len(ahead) > _WHOLE_END_BATCHES:
                yield ahead.popleft().result()
    yield from (_whole(each.result()) for each in ahead)


def _whole(block: LineBlock | Batch) -> Batch:
    keys = _keys_in(block.text)
    return Batch(block.first_line, block.text, keys, range(len(keys)))


class _Skimmer:
    def __init__(self) -> None:
        self._pauses = [0] * len(_SEARCHES)  # a search that has found too much sits out the next batches

    def skim(self, block: LineBlock) -> Batch:
        for number, (roles, most) in enumerate(_SEARCHES):
            if self._pauses[number]:
                self._pauses[number] -= 1
            elif len(found := dict(islice(pattern_of(roles, True).numbered_lines(block.text), most + 1))) <= most:
                return Batch(block.first_line, block.text, keys_of(found.values()), list(found), is_skimmed=True)
            else:
                self._pauses[number] = _PAUSED_BATCHES
        return _whole(block)


def joined(blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
    """Join small blocks whose lines follow each other."""
    parts: list[bytes] = []
    first = following = size = 0
    for block in blocks:
        if parts and (block.first_line != following or size >= _BATCH_BYTES):
            yield LineBlock(first, _with_short_lines(b"".join(parts)))
            parts, size = [], 0
        first = first if parts else block.first_line
        parts.append(block.text)
        size += len(block.text)
        following = block.first_line + block.text.count(b"\n") if size < _BATCH_BYTES else 0
    if parts:
        yield LineBlock(first, _with_short_lines(b"".join(parts)))


def _with_short_lines(text: bytes) -> bytes:
    """Cut each long line, around its failure if it has one. Such a line leaves half its length without a newline."""
    step = LONGEST_LINE // 2
    if all(text.find(b"\n", at, at + step) >= 0 for at in range(0, len(text), step)):
        return text
    return "\n".join(cut(line, LONGEST_LINE) for line in text.decode().split("\n")).encode()
