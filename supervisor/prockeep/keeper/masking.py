"""Keeping secrets out of the spool."""

from prockeep.masking.finder import SecretFinder, labelled
from prockeep.masking.shapes import CONTEXT_BYTES

_MOST_HELD = 32 << 10  # copies of a secret such as ababab can overlap without end


class Masker:
    """Replaces the secrets in one stream, however reads cut them."""

    def __init__(self, finder: SecretFinder | None) -> None:
        self.finder = finder
        self.begun = 0  # how many bytes at the end may be the start of a secret
        self._tail = b""  # those, and a little before them
        self._given = 0  # how much of the tail has been given out

    @property
    def holds_any(self) -> bool:
        return self._given < len(self._tail)

    def feed(self, data: bytes) -> bytes | memoryview:
        """Return the output that is safe by now."""
        if not self.finder:
            return data
        data = self._tail + data
        spans, safe = self.finder.spans(data), self.finder.start_of_unfinished(data)
        self.begun = len(data) - safe
        if self.begun:
            cut = (span.start for span in reversed(spans) if safe - _MOST_HELD < span.start < safe < span.end)
            safe = next(cut, safe)
        result = labelled(data, spans, self._given, safe) if spans else memoryview(data)[self._given : safe]
        kept = max(0, safe - CONTEXT_BYTES)
        self._tail, self._given = data[kept:], max(self._given, safe) - kept
        return result

    def release(self) -> bytes:
        """Give out what is held. If it does turn out to begin a secret, the rest of that is still replaced."""
        if not (self.finder and self.holds_any):
            return b""
        start, self._given = self._given, len(self._tail)
        return labelled(self._tail, self.finder.spans(self._tail), start, self._given)
