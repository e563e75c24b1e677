"""The labels that stand for secrets in history, and the way back from a label to its secret.

Labels are kept in memory only. With them, a pattern and the caller of a run can be given what the job really printed.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

UNNAMED = ""  # as the name of a password that was typed, or of a value given to `redact`
STARS = b"********"  # the label of such a value
OPENING = b"[masked "

_LABEL = re.compile(rb"\[masked (\w+)(?: #([0-9]{1,12}))?\]")
_KEPT_TYPED = 16
_KEPT_BYTES = 1 << 20  # of the first secrets, and as much of the latest: a reply shows the start and the end


class Span(NamedTuple):
    """Where a secret lies in some bytes, and the name for its label."""

    start: int
    end: int
    name: str


class Labels:
    """Gives each different secret of a job a label of its own: `[masked JWT]`, `[masked JWT #2]` and so on."""

    def __init__(self) -> None:
        self.typed: list[tuple[bytes, bytes]] = []  # some stars, and a secret for which they may stand
        self._secrets: dict[bytes, bytes] = {}  # by label
        self._labels: dict[bytes, bytes] = {}  # by secret
        self._counts: dict[bytes, int] = {}
        self._room = {"first": _KEPT_BYTES, "latest": _KEPT_BYTES}
        self._latest: dict[bytes, None] = {}  # the labels that may be forgotten, oldest first
        self._untold: dict[bytes, bytes] = {}
        self._is_typed_untold = False

    @classmethod
    def from_message(cls, message: Mapping[str, Any] | None) -> "Labels":
        labels = cls()
        if message:
            labels.learn(message)
        return labels

    def __bool__(self) -> bool:
        return bool(self._secrets or self.typed)

    def put_in(self, data: bytes, spans: Iterable[Span], start: int, end: int) -> bytes:
        """Return a part of `data`, with a label in place of each secret that reaches into it."""
        parts = []
        for span in spans:
            if start < min(span.end, end) and span.start < end:
                if self._stays(data[span.start : span.end]):
                    continue
                secret = data[max(start, span.start) : min(span.end, end)]
                parts += [data[start : span.start], self._label(span.name.encode(), secret)]
                start = span.end
        return b"".join([*parts, data[start:end]])

    def restored(self, data: bytes) -> bytes:
        """Put each secret back in place of its label."""
        if not (self._secrets and OPENING in data):
            return data
        return _LABEL.sub(lambda found: self._secrets.get(found[0], found[0]), data)

    def restored_text(self, text: str) -> str:
        return self.restored(text.encode(errors="replace")).decode(errors="replace") if self._secrets else text

    def lacks_any_in(self, text: str) -> bool:
        return any(found[0] not in self._secrets for found in _LABEL.finditer(text.encode(errors="replace")))

    def add_typed(self, stars: bytes, secret: bytes) -> None:
        if (stars, secret) not in self.typed:
            self.typed, self._is_typed_untold = [*self.typed, (stars, secret)][-_KEPT_TYPED:], True

    def as_message(self) -> dict[str, Any]:
        """Give all labels, for `learn` in another process."""
        return self._message(self._secrets)

    def take_untold(self) -> dict[str, Any] | None:
        """Give the labels that are new since the last call, if there are any."""
        message = self._message(self._untold) if self._untold or self._is_typed_untold else None
        self._untold, self._is_typed_untold = {}, False
        return message

    def learn(self, message: Mapping[str, Any]) -> None:
        for label, secret in message["named"].items():
            if found := _LABEL.fullmatch(label.encode()):
                self._counts[found[1]] = max(self._counts.get(found[1], 0), int(found[2] or 1))
                self._keep(found[0], secret.encode("latin-1"))
        for size, secret in message["typed"]:
            self.add_typed(b"*" * size, secret.encode("latin-1"))

    def _message(self, named: dict[bytes, bytes]) -> dict[str, Any]:
        return {
            "named": {label.decode(): secret.decode("latin-1") for label, secret in named.items()},
            "typed": [(len(stars), secret.decode("latin-1")) for stars, secret in self.typed],
        }

    def _stays(self, text: bytes) -> bool:
        """Let a label that the job has printed stand for itself, unless it already stands for a secret."""
        if text not in self._secrets and _LABEL.fullmatch(text):
            self._keep(text, text)
            self._untold[text] = text
        return self._secrets.get(text) == text

    def _label(self, name: bytes, secret: bytes) -> bytes:
        if not name:
            return STARS
        if label := self._labels.get(secret):
            return label
        while not label or label in self._secrets:
            number = self._counts[name] = self._counts.get(name, 0) + 1
            label = b"[masked %s%s]" % (name, b" #%d" % number if number > 1 else b"")
        self._keep(label, secret)
        self._untold[label] = secret
        return label

    def _keep(self, label: bytes, secret: bytes) -> None:
        if label in self._secrets:
            return
        self._secrets[label], self._labels[secret] = secret, label
        part = "first" if self._room["first"] > 0 else "latest"
        self._room[part] -= len(label) + len(secret)
        if part == "latest":
            self._latest[label] = None
        if self._room["latest"] < 0:
            self._forget_older_half()

    def _forget_older_half(self) -> None:
        for label in list(self._latest)[: len(self._latest) // 2]:
            secret = self._secrets.pop(label)
            self._room["latest"] += len(label) + len(secret)
            del self._latest[label]
            self._labels.pop(secret, None)
            self._untold.pop(label, None)


def printed_labels(data: bytes) -> Iterator[Span]:
    """Find the labels that a job prints itself, as it does when it shows a log. None may pass for one of ours."""
    return (Span(*found.span(), found[1].decode()) for found in _LABEL.finditer(data))
