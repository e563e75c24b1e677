"""Telling which of many strings occur in some bytes."""

import re
from collections.abc import Iterable
from functools import cached_property

import hyperscan

_LARGE_READ = 4096
_WORTH_COMPILING_BYTES = 1 << 20
_COMPILED_BYTES = 48  # of each string


class Needles:
    """A set of strings to look for: a job's own values, and the prefixes that are the same for every job.

    Hyperscan tries all strings in one pass, but compiling takes 7 MB. So only a flood of output gets it.
    """

    def __init__(self, values: list[bytes], prefixes: "Prefixes | None") -> None:
        self._values = values
        self._prefixes = prefixes
        self._scanned = 0
        self._compiled: hyperscan.Database | None = None

    @cached_property
    def _all(self) -> list[bytes]:
        return [*self._values, *(self._prefixes.strings if self._prefixes else ())]

    def candidates(self, data: bytes) -> list[bytes]:
        """List every string that occurs, and perhaps some whose beginning does."""
        if len(data) >= _LARGE_READ:
            self._scanned += len(data)
        if self._scanned < _WORTH_COMPILING_BYTES or not self._all:
            has_prefix = self._prefixes and self._prefixes.regex.search(data)
            return [each for each in (self._all if has_prefix else self._values) if data.find(each) >= 0]
        self._compiled = self._compiled or self._compile()
        found: list[bytes] = []
        self._compiled.scan(data, match_event_handler=lambda index, *_: found.append(self._all[index]))
        return found

    def _compile(self) -> hyperscan.Database:
        escaped = [b"".join(b"\\x%02x" % byte for byte in needle[:_COMPILED_BYTES]) for needle in self._all]
        compiled = hyperscan.Database()
        compiled.compile(escaped, ids=list(range(len(escaped))), flags=hyperscan.HS_FLAG_SINGLEMATCH)
        return compiled


class Prefixes:
    """Strings that are so many and so rare that one regex first asks whether any occurs."""

    def __init__(self, strings: Iterable[bytes]) -> None:
        self.strings = tuple(strings)

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        return re.compile(alternatives(self.strings))


def alternatives(strings: Iterable[bytes]) -> bytes:
    """Write a regex for some strings, as a tree. `re` tries plain alternatives one after another at each place."""
    rests: dict[bytes, list[bytes]] = {}
    for each in sorted(strings, reverse=True):
        rests.setdefault(each[:1], []).append(each[1:])
    branches = [re.escape(first) + alternatives(rest) if first else b"" for first, rest in rests.items()]
    return branches[0] if len(branches) == 1 else b"(?:%s)" % b"|".join(branches)
