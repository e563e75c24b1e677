"""Overwriting secrets with as many bytes, so that offsets, cursors and line numbers hold."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from prockeep.model.options import input_bytes
from prockeep.model.output import Form, Piece, Stream
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import Span
from prockeep.text.clean import ESCAPE, clean_bytes

_LABEL = b"[redacted]"
_PADDING = b"\x0f"  # neither a terminal nor clean text shows it
_BAD_BYTE = "\ufffd".encode()  # in clean text, where it takes more room than the byte did
_NEXT_ROW = re.compile(rb"\x1b\[[0-9;]*H")


class Redactor:
    """Overwrites the secrets that a finder finds, and counts them."""

    def __init__(self, finder: SecretFinder) -> None:
        self.count = 0  # of the secrets that it has overwritten
        self.finder = finder

    def raw(self, data: bytes) -> bytes:
        return self._overwritten(data, self.finder.spans(data))

    def value(self, value: Any) -> Any:
        """Redact each string in a JSON value."""
        if isinstance(value, str):
            return self.raw(input_bytes(value)).decode(errors="surrogateescape")
        if isinstance(value, dict):
            return {key: self._named(key, each) for key, each in value.items()}
        if value and isinstance(value, list) and all(isinstance(each, str) and "\0" not in each for each in value):
            words = self.value("\0".join(value)).split("\0")  # one word can announce a secret in the next
            return words if len(words) == len(value) else list(map(self.value, value))
        return list(map(self.value, value)) if isinstance(value, list) else value

    def _named(self, key: str, value: Any) -> Any:
        """Redact a value whose key may announce it as a secret, as the name of a variable does."""
        if not (isinstance(value, str) and key.isascii()):
            return self.value(value)
        return self.value(f"{key}={value}")[len(key) + 1 :]

    def pieces(self, pieces: list[Piece]) -> list[Piece]:
        """Redact some output. A secret may lie in several pieces of one stream."""
        result = pieces.copy()
        for stream in Stream:
            if (data := _joined(pieces, stream)) and (new := self._lines(data, pieces[0].width)) != data:
                at = 0
                for index, piece in enumerate(pieces):
                    if piece.stream is stream:
                        result[index] = piece._replace(data=new[at : at + len(piece.data)])
                        at += len(piece.data) + (piece.form is Form.CLOSED)
        return result

    def may_go_on(self, pieces: list[Piece]) -> bool:
        """Tell whether a secret may begin in these pieces and end in later ones."""
        streams = (_joined(pieces, stream) for stream in Stream)
        return any(self.finder.start_of_unfinished(data) < len(data) for data in streams)

    def drawing(self, data: bytes, cols: int) -> bytes:
        """Redact the sequences that draw a screen, in which a secret may change colour or wrap into the next row."""
        shown, places, at, row_start = bytearray(), list[int](), 0, 0
        for sequence in ESCAPE.finditer(data + b"\x1b"):
            shown += data[at : sequence.start()]
            places += range(at, sequence.start())
            at = sequence.end()
            if _NEXT_ROW.fullmatch(sequence[0]):
                if len(shown[row_start:].rstrip().decode(errors="replace")) < cols:
                    shown += b"\n"
                    places.append(-1)
                row_start = len(shown)
        result = bytearray(data)
        for place, byte in zip(places, self.raw(bytes(shown)), strict=True):
            if place >= 0:
                result[place] = byte
        return self.raw(bytes(result))  # a title is inside a sequence

    def _lines(self, data: bytes, width: int) -> bytes:
        """Redact lines of output.

        A line that shows a secret only once it is drawn, as after a highlight or a backspace, loses its styles.
        """
        if any(byte in data for byte in b"\x1b\r\x08") and (
            spans := self.finder.spans(text := clean_bytes(data, width))
        ):
            lines, before = data.split(b"\n"), self.count
            shown = Counter(_by_line(text, spans))
            hidden = {index for (index, secret), times in shown.items() if lines[index].count(secret) < times}
            redacted = self._overwritten(text, spans).replace(_BAD_BYTE, b"?").split(b"\n")
            for index in hidden:
                size = len(lines[index].removesuffix(b"\r"))
                lines[index] = redacted[index][:size].ljust(size, _PADDING) + lines[index][size:]
            data, self.count = b"\n".join(lines), before + sum(n for (index, _), n in shown.items() if index in hidden)
        return self.raw(data)

    def _overwritten(self, data: bytes, spans: list[Span]) -> bytes:
        self.count += len(spans)
        parts, at = [], 0
        for start, end, _ in spans:
            parts += [data[at:start], (_LABEL if end - start >= len(_LABEL) else b"").ljust(end - start, b"*")]
            at = end
        return b"".join([*parts, data[at:]])


def _joined(pieces: list[Piece], stream: Stream) -> bytes:
    return b"".join(each.data + b"\n" * (each.form is Form.CLOSED) for each in pieces if each.stream is stream)


def _by_line(text: bytes, spans: list[Span]) -> Iterable[tuple[int, bytes]]:
    index = at = 0
    for start, end, _ in spans:
        index, at = index + text.count(b"\n", at, start), start
        yield index, text[start:end]
