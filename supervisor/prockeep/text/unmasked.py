"""Matching a pattern against what a job really printed, where its history has labels."""

from collections.abc import Callable, Iterator
from functools import cache

from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import OPENING, Labels
from prockeep.text.patterns import Pattern


class UnmaskedPattern(Pattern):
    """A pattern that sees each secret in place of its label. No secret has a newline, so the lines keep their numbers.

    `labels` gives those that the job's keeper has told. If they were lost with a supervisor, `finder` is asked for the
    values that the job's variables have now.
    """

    def __init__(self, inner: Pattern, labels: Callable[[], Labels], finder: Callable[[], SecretFinder]) -> None:
        self.required = []
        self._inner = inner
        self._labels = labels
        self._guessed = cache(lambda: finder().likely_labels())

    def as_printed(self, data: bytes) -> bytes:
        return (self._labels() or self._guessed()).restored(data) if OPENING in data else data

    def matching_lines(self, block: bytes) -> Iterator[int]:
        labels = self._labels()
        if OPENING in block:
            block = _as_utf_8(self.as_printed(block))
        # A job may print stars of its own, so a line counts both as it is and with a typed secret in their place.
        readings = [_as_utf_8(block.replace(stars, secret)) for stars, secret in labels.typed if stars in block]
        if not readings:
            return self._inner.matching_lines(block)
        return iter(sorted({index for each in (block, *readings) for index in self._inner.matching_lines(each)}))

    def place(self, line: str) -> int:
        return self._inner.place(line)


def _as_utf_8(data: bytes) -> bytes:
    return data.decode(errors="replace").encode()
