"""A chunk: some pieces of output as one zstd body, with a table of their lengths, forms and times."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from prockeep.model.output import Form, Piece, Stream
from prockeep.store.db.compression import compress, decompress, plain_size

_SPAN_BYTES = struct.calcsize("<IBq")
_ROW_BYTES = 200  # a chunk's rows and index entries; for output like that of `yes`, most of what it takes
_KINDS = {stream << 4 | form: (stream, form) for stream in Stream for form in Form}


class TextKind(IntEnum):
    PLAIN = 0  # whole lines only, so its body can be cleaned as it is
    MIXED = 1
    OPEN = 2  # it holds part of a line that goes on, so no signature can rule it out


class Stage(IntEnum):
    GROWING = 0  # small, and will be merged with what follows
    SEALED = 1
    INDEXED = 2
    FINAL = 3  # packed as hard as it is worth


class Chunk(NamedTuple):
    start: int
    size: int
    first_line: int
    lines: int
    first_time: float
    last_time: float
    streams: int
    width: int
    texture: int  # a `TextKind`

    @property
    def end(self) -> int:
        return self.start + self.size


class Packed(NamedTuple):
    chunk: Chunk
    spans: bytes
    body: bytes

    @property
    def stored_bytes(self) -> int:
        return len(self.spans) + len(self.body) + _ROW_BYTES


class Draft(NamedTuple):
    """A chunk that is not yet compressed."""

    pieces: list[Piece]
    lines: int


def pack(draft: Draft, level: int | None = None) -> Packed:
    """Compress a chunk; by default at the quickest level, which capture needs."""
    pieces, first = draft.pieces, draft.pieces[0]
    times = [round(piece.time * 1000) for piece in pieces]
    spans = struct.pack(
        f"<{len(pieces)}I{len(pieces)}B{len(pieces)}q",
        *(len(piece.data) for piece in pieces),
        *(piece.stream << 4 | piece.form for piece in pieces),
        *(later - earlier for earlier, later in pairwise([0, *times])),
    )
    chunk = Chunk(
        start=first.offset,
        size=pieces[-1].end - first.offset,
        first_line=first.line,
        lines=draft.lines,
        first_time=min(times) / 1000,
        last_time=max(times) / 1000,
        streams=sum({int(piece.stream) for piece in pieces}),
        width=first.width,
        texture=int(_text_kind(pieces)),
    )
    return Packed(chunk, compress(spans, level), compress(b"".join(piece.data for piece in pieces), level))


def _text_kind(pieces: list[Piece]) -> TextKind:
    forms = {piece.form for piece in pieces}
    if Form.OPEN in forms:
        return TextKind.OPEN
    return TextKind.PLAIN if forms == {Form.LINES} else TextKind.MIXED


def count_pieces(packed: Packed) -> int:
    return plain_size(packed.spans) // _SPAN_BYTES


def unpack(packed: Packed) -> Iterator[Piece]:
    chunk, spans, body = packed.chunk, decompress(packed.spans), decompress(packed.body)
    count = len(spans) // _SPAN_BYTES
    numbers = struct.unpack(f"<{count}I{count}B{count}q", spans)
    sizes, kinds, time_steps = numbers[:count], numbers[count : 2 * count], numbers[2 * count :]
    at, line = 0, chunk.first_line
    for size, kind, time in zip(sizes, kinds, accumulate(time_steps), strict=True):
        piece = Piece(chunk.start + at, line, *_KINDS[kind], time / 1000, chunk.width, body[at : at + size])
        yield piece
        at, line = at + size, line + piece.lines_ended


class Cutter:
    """Numbers output as it comes, and cuts it into chunks at line ends."""

    def __init__(self, size: int, lines: int, chunk_size: int) -> None:
        self.size = size
        self.lines = lines
        self._chunk_size = chunk_size
        self._drafts: list[Draft] = []
        self._pieces: list[Piece] = []

    def add(self, stream: Stream, form: Form, time: float, width: int, data: bytes) -> None:
        if self._pieces and self._pieces[0].width != width:
            self._cut()
        at = 0
        while at < len(data):
            room = self._chunk_size - self._uncut_size()
            end = len(data)
            if end - at > room:
                end = data.rfind(b"\n", at, at + max(room, 0)) + 1
                if not end and self._pieces:
                    self._cut()
                    continue
                end = end or data.find(b"\n", at) + 1 or len(data)  # a line longer than a chunk stays whole
            piece = Piece(self.size, self.lines + 1, stream, form, time, width, data[at:end])
            self._pieces.append(piece)
            self.size, self.lines, at = piece.end, self.lines + piece.lines_ended, end

    def skip(self, size: int, lines: int) -> None:
        self._cut()
        self.size += size
        self.lines += lines

    def drafts(self) -> list[Draft]:
        """Cut the last chunk, and return them all. A remainder too small for a signature joins the one before."""
        remainder = self._uncut_size()
        self._cut()
        if len(self._drafts) > 1 and 0 < remainder < self._chunk_size // 16:
            (before, lines), (after, more_lines) = self._drafts[-2:]
            if (before[-1].end, before[-1].width) == (after[0].offset, after[0].width):
                self._drafts[-2:] = [Draft(before + after, lines + more_lines)]
        return self._drafts

    def _uncut_size(self) -> int:
        return self.size - self._pieces[0].offset if self._pieces else 0

    def _cut(self) -> None:
        if self._pieces:
            self._drafts.append(Draft(self._pieces, self.lines + 1 - self._pieces[0].line))
            self._pieces = []
