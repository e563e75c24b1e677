"""Keeping secrets out of the spool."""

from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import Labels, Span
from prockeep.secrets.shapes import BEGINNINGS, CONTEXT_BYTES
from prockeep.secrets.typed import TypedSecrets

_MOST_HELD = 32 << 10  # copies of a secret such as ababab can overlap without end


class Masker:
    """Replaces the secrets in one stream, however reads cut them."""

    def __init__(self, finder: SecretFinder | None, labels: Labels) -> None:
        self.finder = finder
        self.typed: TypedSecrets | None = None  # set while their echo may come
        self.begun = 0  # how many bytes at the end may be the start of a secret
        self._labels = labels
        self._tail = b""  # those, and a little before them
        self._given = 0  # how much of the tail has been given out

    @property
    def holds_any(self) -> bool:
        return self._given < len(self._tail)

    @property
    def holds_only_prefix(self) -> bool:
        """Whether what is held could only become the public prefix of a token, as the word `hooks` could."""
        return self._tail[len(self._tail) - self.begun :] in BEGINNINGS

    def feed(self, data: bytes) -> bytes | memoryview:
        """Return the output that is safe by now."""
        if not self.finder:
            return data
        data = self._tail + data
        spans, safe = self.finder.spans(data, with_labels=True), self.finder.start_of_unfinished(data)
        self.begun = len(data) - safe
        if self.typed:
            safe = min(safe, self.typed.start_of_unfinished(data))
        if safe < len(data):
            cut = (span.start for span in reversed(spans) if safe - _MOST_HELD < span.start < safe < span.end)
            safe = next(cut, safe)
        result = self._replaced(data, spans, safe) if spans or self.typed else memoryview(data)[self._given : safe]
        is_done = safe == len(data) and data.endswith(b"\n") and not self.typed
        kept = safe if is_done else max(0, safe - CONTEXT_BYTES)
        self._tail, self._given = data[kept:], max(self._given, safe) - kept
        return result

    def release(self) -> bytes:
        """Give out what is held. If it does turn out to begin a secret, the rest of that is still replaced."""
        if not (self.finder and self.holds_any):
            return b""
        result = self._replaced(self._tail, self.finder.spans(self._tail), len(self._tail))
        self._given = len(self._tail)
        return result

    def _replaced(self, data: bytes, spans: list[Span], end: int) -> bytes:
        if self.typed:
            data, spans = self.typed.starred(data, spans)
        return self._labels.put_in(data, spans, self._given, end)
