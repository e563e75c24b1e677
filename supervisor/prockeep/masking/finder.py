"""Finding known values and token shapes in output, and replacing them."""

from collections.abc import Iterable, Iterator, Mapping

from prockeep.masking import shapes
from prockeep.masking.needles import Needles
from prockeep.masking.shapes import Span

UNNAMED = ""  # as the name of a value that was typed, or given to `redact`

_OPENING_BYTES = 3


class SecretFinder:
    """Finds some known values and, with `finds_tokens`, whatever has the shape of a token."""

    def __init__(self, names: Mapping[bytes, str], finds_tokens: bool) -> None:
        """`names` has the name of each value. Its lines are found one by one, since a terminal changes line ends."""
        self.names = {line: name for value, name in names.items() for line in value.splitlines() if line}
        self.finds_tokens = finds_tokens
        self._prefixes = frozenset(shapes.PREFIXES if finds_tokens else ())
        self._needles = Needles({*self.names, *self._prefixes})
        self._longest = max(map(len, self.names), default=0)
        self._openings = {value[: size + 1] for value in self.names for size in range(_OPENING_BYTES)}

    def spans(self, data: bytes) -> list[Span]:
        """List the secrets in order. Those that overlap become one, and a known value names it before a shape does."""
        if not (candidates := self._needles.candidates(data)):
            return []
        found = [span for each in candidates if each in self.names for span in self._copies(data, each)]
        found += [span for each in candidates if each in self._prefixes for span in shapes.tokens(data, each)]
        merged: list[Span] = []
        for span in sorted(found, key=lambda each: (each.start, -each.end)):
            if not merged or span.start >= merged[-1].end:
                merged.append(span)
            elif span.end > merged[-1].end:
                merged[-1] = merged[-1]._replace(end=span.end)
        return merged

    def start_of_unfinished(self, data: bytes) -> int:
        """Find where a secret may have begun that the next bytes would continue. With none, return the end."""
        start = shapes.start_of_unfinished_token(data) if self.finds_tokens else len(data)
        first = max(0, len(data) - self._longest)
        for at in range(max(first, data.rfind(b"\n", first) + 1), start):
            if data[at : at + _OPENING_BYTES] in self._openings and self._may_continue(data[at:]):
                return at
        return start

    def masked(self, text: str) -> str:
        data = text.encode(errors="surrogateescape")
        return labelled(data, self.spans(data), 0, len(data)).decode(errors="surrogateescape")

    def _may_continue(self, begun: bytes) -> bool:
        return any(len(value) > len(begun) and value.startswith(begun) for value in self.names)

    def _copies(self, data: bytes, value: bytes) -> Iterator[Span]:
        at = -1
        while (at := data.find(value, at + 1)) >= 0:
            yield Span(at, at + len(value), self.names[value])


def labelled(data: bytes, spans: Iterable[Span], start: int, end: int) -> bytes:
    """Return a part of `data`, with a label in place of each secret that reaches into it."""
    parts = []
    for span in spans:
        if start < min(span.end, end) and span.start < end:
            parts += [data[start : span.start], b"[masked %s]" % span.name.encode() if span.name else b"********"]
            start = span.end
    return b"".join([*parts, data[start:end]])
