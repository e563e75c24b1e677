"""Finding known values and token shapes in output."""

import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from prockeep.secrets import shapes
from prockeep.secrets.labels import OPENING, Labels, Span, printed_labels
from prockeep.secrets.names import Secrecy, secrecy_of
from prockeep.secrets.needles import Needles, Prefixes
from prockeep.secrets.shapes import CONTEXT_BYTES

_OPENING_BYTES = 3
_PREFIXES = Prefixes([*shapes.PREFIXES, OPENING])

_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_IN_URL = re.compile(rb"://[^\s:/@]*:\Z")
_TERSE_FLAG = re.compile(rb"(?:^|[ \0])(?:-p|-[ap][ \0]|(?:-u|--user)[ \0=]?[\"']?[^\s:]*:)[\"']?\Z")
_TAKES_TERSE_FLAG = re.compile(rb"mysql|mariadb|curl|sshpass|docker.login|redis-cli")
_JOINTS = (b"=", b":", b"=>", b":=")


class SecretFinder:
    """Finds some known values and, with `finds_tokens`, whatever has the shape of a token.

    A strong value is found wherever it occurs, and a weak one only where it stands as a secret.
    """

    def __init__(
        self,
        strong: Mapping[bytes, str],
        weak: Mapping[bytes, str] | None = None,
        finds_tokens: bool = True,
        finds_assignments: bool = False,
    ) -> None:
        """Each value comes with its name. Its lines are found one by one, since a terminal changes line ends."""
        self.strong = {line: name for value, name in strong.items() for line in value.splitlines() if line}
        self.weak = {value: name for value, name in (weak or {}).items() if value not in self.strong}
        self.finds_tokens = finds_tokens
        self.finds_assignments = finds_assignments  # for old output, whose variables may be unknown by now
        values = [*self.strong, *self.weak]
        self._needles = Needles(values, _PREFIXES if finds_tokens else None)
        self._longest = max(map(len, values), default=0)

    @cached_property
    def _openings(self) -> set[bytes]:
        return {value[: size + 1] for value in (*self.strong, *self.weak) for size in range(_OPENING_BYTES)}

    @classmethod
    def union(cls, finders: Iterable["SecretFinder"]) -> "SecretFinder":
        """Make one finder of all that some others find. Where two name a value, the last one's name holds."""
        finders = list(finders)
        strong = {value: name for each in finders for value, name in each.strong.items()}
        weak = {value: name for each in finders for value, name in each.weak.items()}
        finds_tokens = any(each.finds_tokens for each in finders)
        return cls(strong, weak, finds_tokens, any(each.finds_assignments for each in finders))

    @classmethod
    def from_message(cls, message: Mapping[str, Any]) -> "SecretFinder":
        def values(key: str) -> dict[bytes, str]:
            return {value.encode("latin-1"): name for value, name in message.get(key, {}).items()}

        return cls(values("secrets"), values("weak_secrets"))

    def as_message(self) -> dict[str, dict[str, str]]:
        """Give the known values for `from_message` in a keeper."""
        kinds = {"secrets": self.strong, "weak_secrets": self.weak}
        return {key: {value.decode("latin-1"): name for value, name in each.items()} for key, each in kinds.items()}

    def __reduce__(self) -> tuple[object, ...]:
        return SecretFinder, (self.strong, self.weak, self.finds_tokens, self.finds_assignments)

    def spans(self, data: bytes, with_labels: bool = False) -> list[Span]:
        """List the secrets in order. Those that overlap become one, and a known value names it before a shape does."""
        if not (candidates := self._needles.candidates(data)) and not self.finds_assignments:
            return []
        found = [span for each in candidates if each in self.strong for span in self._copies(data, each)]
        found += [
            span for each in candidates if each in self.weak for span in _weak_copies(data, each, self.weak[each])
        ]
        found += [span for each in candidates for span in shapes.tokens(data, each)] if self.finds_tokens else []
        found += printed_labels(data) if with_labels and OPENING in candidates else []
        found += shapes.assigned_secrets(data) if self.finds_assignments else []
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
            if data[at : at + _OPENING_BYTES] in self._openings and self._may_continue(data, at):
                return at
        return start

    def masked(self, text: str) -> str:
        data = text.encode(errors="surrogateescape")
        if not (spans := self.spans(data)):
            return text
        return Labels().put_in(data, spans, 0, len(data)).decode(errors="surrogateescape")

    def masked_words(self, words: Sequence[str]) -> list[str]:
        """Mask a command line, in which one word can announce a secret in the next."""
        return self.masked("\0".join(words)).split("\0") if words else []

    def likely_labels(self) -> Labels:
        """Guess the secret behind each first label: the known value of that name, in its plainest spelling."""
        values = sorted((self.strong | self.weak).items(), key=lambda each: -len(each[0]))
        named = {f"[masked {name}]": value.decode("latin-1") for value, name in values}
        return Labels.from_message({"named": named, "typed": []})

    def _may_continue(self, data: bytes, at: int) -> bool:
        begun = data[at:]
        return any(len(value) > len(begun) and value.startswith(begun) for value in self.strong) or any(
            value.startswith(begun) and _may_stand_as_secret(data, at, value, name) for value, name in self.weak.items()
        )

    def _copies(self, data: bytes, value: bytes) -> Iterator[Span]:
        at = -1
        while (at := data.find(value, at + 1)) >= 0:
            yield Span(at, at + len(value), self.strong[value])


def _weak_copies(data: bytes, value: bytes, name: str) -> Iterator[Span]:
    for found in _likely_places(value).finditer(data):
        start, end = found.span()
        if _may_stand_as_secret(data, start, value, name) and (
            data[end : end + 1] == b"@" or not _is_in_url(data, start)
        ):
            yield Span(start, end, name)


@lru_cache(64)
def _likely_places(value: bytes) -> re.Pattern[bytes]:
    """Match a whole word after something that could be a joint. The word is common, so few copies may get further."""
    word = re.escape(value)
    before = (rb"[=:\"'\0mKp]", rb"[=:> \t][ \t]", rb"(?i:word|sswd|pass|cret|oken|[-i]key|arer|. -[ap]) ")
    return re.compile(rb"%s(?:%s)(?![\w(/-]|\.\w)" % (word, b"|".join(b"(?<=%s%s)" % (each, word) for each in before)))


def _may_stand_as_secret(data: bytes, at: int, value: bytes, own_name: str) -> bool:
    """Tell whether the text before a place announces a secret."""
    before = _line_before(data, at)
    if _IN_URL.search(before) or (_TAKES_TERSE_FLAG.search(before) and _TERSE_FLAG.search(before)):
        return True
    unquoted = before.rstrip(b"\"'\\")
    up_to_joint = unquoted.rstrip(b" \t\0")
    up_to_name = up_to_joint.rstrip(b"=:>")
    joint, up_to_name = up_to_joint[len(up_to_name) :], up_to_name.rstrip(b" \t\"'\\]")
    name = up_to_name[len(up_to_name.rstrip(_NAME_BYTES)) :].decode()
    if joint not in _JOINTS and (joint or up_to_joint == unquoted or not re.match("--|(?i:bearer)$", name)):
        return False
    if name.upper() == own_name and name.isupper():
        return True
    is_code = secrecy_of(value.decode("latin-1")) and unquoted == before and name.islower() and name[:2] != "--"
    return not is_code and (secrecy_of(name) is Secrecy.CERTAIN or name.lower() == "bearer")  # as `token=token` is


def _is_in_url(data: bytes, at: int) -> bool:
    return _IN_URL.search(_line_before(data, at)) is not None


def _line_before(data: bytes, at: int) -> bytes:
    return _COLOUR.sub(b"", data[max(0, at - CONTEXT_BYTES) : at].rpartition(b"\n")[2])
