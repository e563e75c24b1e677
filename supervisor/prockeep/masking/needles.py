"""Telling which of many strings occur in some bytes."""

from collections.abc import Iterable

import hyperscan

_LARGE_READ = 4096
_WORTH_COMPILING_BYTES = 1 << 20
_COMPILED_BYTES = 48  # of each string


class Needles:
    """A set of strings to look for.

    Hyperscan tries all strings in one pass, but compiling takes 7 MB. So only a flood of output gets it.
    """

    def __init__(self, needles: Iterable[bytes]) -> None:
        self._needles = list(needles)
        self._scanned = 0
        self._compiled: hyperscan.Database | None = None

    def candidates(self, data: bytes) -> list[bytes]:
        """List every string that occurs, and perhaps some whose beginning does."""
        if len(data) >= _LARGE_READ:
            self._scanned += len(data)
        if self._scanned < _WORTH_COMPILING_BYTES or not self._needles:
            return [needle for needle in self._needles if data.find(needle) >= 0]
        self._compiled = self._compiled or self._compile()
        found: list[bytes] = []
        self._compiled.scan(data, match_event_handler=lambda index, *_: found.append(self._needles[index]))
        return found

    def _compile(self) -> hyperscan.Database:
        escaped = [b"".join(b"\\x%02x" % byte for byte in needle[:_COMPILED_BYTES]) for needle in self._needles]
        compiled = hyperscan.Database()
        compiled.compile(escaped, ids=list(range(len(escaped))), flags=hyperscan.HS_FLAG_SINGLEMATCH)
        return compiled
