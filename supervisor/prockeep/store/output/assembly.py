"""Turning the reads of two streams into one sequence of lines."""

from typing import NamedTuple

from prockeep.model.output import Form, Piece, Stream
from prockeep.store.output.chunks import Cutter
from prockeep.text.clean import safe_cut
from prockeep.text.redraws import LINE_STARTS

LONGEST_HELD_LINE = 1 << 20  # more of an unfinished line is stored in pieces
_LONGEST_REDRAWN_LINE = 64 << 10
_KEPT_REDRAWS = 8 << 10
_LINE_STARTS = [each.encode() for each in LINE_STARTS]


class Tip(NamedTuple):
    """The growing end of a job's output."""

    size: int = 0
    lines: int = 0
    width: int = 0
    open_stream: int = 0  # whose unfinished line already has pieces stored
    stdout: bytes = b""
    stdout_at: float = 0
    stderr: bytes = b""
    stderr_at: float = 0

    def unfinished(self) -> list[Piece]:
        """Return the lines that have not ended, in the order in which they are shown."""
        held = [(Stream.STDOUT, self.stdout_at, self.stdout), (Stream.STDERR, self.stderr_at, self.stderr)]
        held = sorted((each for each in held if each[2]), key=lambda each: each[0] != self.open_stream)
        return [
            Piece(self.size, line, stream, Form.UNFINISHED, time, self.width, data)
            for line, (stream, time, data) in enumerate(held, start=self.lines + 1)
        ]


class Assembler:
    """Holds each stream's unfinished line back, and passes whole lines on to a `Cutter`."""

    def __init__(self, tip: Tip, chunk_size: int) -> None:
        self.cutter = Cutter(tip.size, tip.lines, chunk_size)
        self.width = tip.width
        self.newlines = 0
        self.gaps: list[tuple[int, int]] = []
        self._open = tip.open_stream
        self._held = {Stream.STDOUT: bytearray(tip.stdout), Stream.STDERR: bytearray(tip.stderr)}
        self._held_at = {Stream.STDOUT: tip.stdout_at, Stream.STDERR: tip.stderr_at}

    @property
    def tip(self) -> Tip:
        held = [value for stream in Stream for value in (bytes(self._held[stream]), self._held_at[stream])]
        return Tip._make([self.cutter.size, self.cutter.lines, self.width, int(self._open), *held])

    def add(self, stream: Stream, time: float, data: bytes) -> None:
        held = self._held[stream]
        self._held_at[stream] = round(time, 3)
        if end := data.rfind(b"\n") + 1:
            self._break_line_of_other(stream)
            lines_before = self.cutter.lines
            self._emit(stream, Form.LINES, b"".join((held, memoryview(data)[:end])))
            self.newlines += self.cutter.lines - lines_before
            self._open = 0
            held.clear()
        held += data[end:]
        if len(held) > _LONGEST_REDRAWN_LINE:
            self._shorten(stream)

    def close_lines(self) -> None:
        """End the unfinished lines, because the streams have ended or will go on after a gap."""
        for piece in self.tip.unfinished():
            self._emit_held(piece.stream, Form.CLOSED, len(piece.data))
        self._open = 0

    def skip(self, size: int, newlines: int) -> None:
        """Leave a gap of so many bytes and newlines.

        A line that the gap cuts short was ended by one of those newlines, so it is not counted twice.
        """
        if size > 0:
            lines_before = self.cutter.lines
            self.close_lines()
            self.gaps.append((self.cutter.size, self.cutter.size + size))
            self.cutter.skip(size, max(0, newlines - (self.cutter.lines - lines_before)))
            self.newlines += newlines

    def _shorten(self, stream: Stream) -> None:
        """Store the start of a very long unfinished line, so that what is held back stays bounded."""
        held = self._held[stream]
        recent = len(held) - _KEPT_REDRAWS
        starts = (each for each in _LINE_STARTS if held.count(each, recent) >= 4 and held.count(each) >= 32)
        if start := next(starts, None):  # a progress bar that never ends its line
            self._emit_held(stream, Form.OVERDRAWN, held.index(start, recent))
        elif len(held) > LONGEST_HELD_LINE:
            self._break_line_of_other(stream)
            self._emit_held(stream, Form.OPEN, safe_cut(bytes(held)))
            self._open = stream

    def _break_line_of_other(self, stream: Stream) -> None:
        """End the other stream's line if part of it is stored, since no line may lie within another."""
        if self._open not in (0, stream):
            other = Stream(self._open)
            self._emit_held(other, Form.BROKEN, len(self._held[other]))

    def _emit_held(self, stream: Stream, form: Form, size: int) -> None:
        self._emit(stream, form, bytes(self._held[stream][:size]))
        del self._held[stream][:size]

    def _emit(self, stream: Stream, form: Form, data: bytes) -> None:
        self.cutter.add(stream, form, self._held_at[stream], self.width, data)
