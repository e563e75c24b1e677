"""A job's output less what its terminal has drawn over, and so no longer shows.

That is the earlier frames of a display, and a full-screen program that has closed. Clean text handles redraws within a
line, and this handles those across lines, for replies and digests. The log keeps all.
"""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from prockeep.model.output import Form, Piece
from prockeep.store.output.log import Log
from prockeep.store.output.sources import ALL, Filter
from prockeep.text.clean import ESCAPE, clean
from prockeep.text.reading import UP_AND_DOWN
from prockeep.text.roles import FAILED, Role, pattern_of
from prockeep.text.templates import template

_LONGEST_SESSION_BYTES = 16 << 20  # of a full-screen program, as far as we look back for its start

HELD_BYTES = 1 << 20  # a line that is further back than this stays

SCREEN_SWITCH = re.compile(rb"\x1b\[\?(?:1049|1047|47)([hl])")
_VERTICAL = re.compile(rb"\x1b\[(\d{0,4})([ABEF])")
_LEADING_CONTROLS = re.compile(rb"(?:\r|%s)*+" % ESCAPE.pattern)
_ERASE_LINE, _ERASE_BELOW = re.compile(rb"\x1b\[[02]?K"), re.compile(rb"\x1b\[0?J")
_BLANK = b"\x0f"  # clean text drops it, and offsets stay as they are
_SIGNS = FAILED | Role.TROUBLE | Role.WARNING


def forwards(log: Log, start: int, end: int | None = None, wanted: Filter = ALL) -> Iterator[Piece]:
    """Yield the pieces between two offsets, without what the terminal has drawn over."""
    return still_shown(log.pieces(start, end, wanted), partial(_is_in_full_screen, log, start))


def backwards(log: Log, start: int) -> Iterator[Piece]:
    """Yield the pieces from the end. Only the last of them are looked at for redraws."""
    pieces, last = log.backwards(start), list[Piece]()
    if log.tip.width:  # only a terminal draws over what it has shown
        for piece in pieces:
            last.append(piece)
            if log.tip.size - piece.offset > HELD_BYTES:
                break
    if last:
        yield from reversed(list(still_shown(reversed(last), partial(_is_in_full_screen, log, last[-1].offset))))
    yield from pieces


def _is_in_full_screen(log: Log, offset: int) -> bool:
    for piece in log.backwards(max(0, offset - _LONGEST_SESSION_BYTES), offset):
        if switches := SCREEN_SWITCH.findall(piece.data):
            return bool(switches[-1] == b"h")
    return False


@dataclass
class _HeldLine:
    piece: Piece
    frame: int = 0  # counts the moves upwards; 0 outside a frame
    is_overdrawn: bool = False
    is_hidden: bool = False

    @cached_property
    def text(self) -> str:
        return clean(self.piece.data, self.piece.width).strip()

    @cached_property
    def template(self) -> str:
        return template(self.text)

    @property
    def height(self) -> int:
        return max(1, -(-len(self.text) // self.piece.width))


def still_shown(pieces: Iterable[Piece], began_in_full_screen: Callable[[], bool]) -> Iterator[Piece]:
    """Yield the same pieces, with each line that is no longer shown as `Form.OVERDRAWN`."""
    display = _Display(began_in_full_screen)
    for piece in pieces:
        if piece.width:
            display.add(piece)
            yield from display.release(HELD_BYTES)
        else:
            yield piece
    yield from display.release(-1)


def _rows_up(data: bytes) -> int:
    return sum(int(count or 1) * (1 if way in b"AF" else -1) for count, way in _VERTICAL.findall(data))


class _Display:
    """Holds the latest lines back, and follows the cursor over them to see which are drawn over."""

    def __init__(self, began_in_full_screen: Callable[[], bool]) -> None:
        self._began_in_full_screen: Callable[[], bool] | None = began_in_full_screen
        self._held: deque[_HeldLine] = deque()
        self._held_bytes = 0
        self._is_by_line = False  # most output never moves the cursor, and is held in whole pieces
        self._above: deque[_HeldLine] = deque(maxlen=1000)  # one entry for each row
        self._below: list[_HeldLine] = []
        self._frame = self._rows_left_in_frame = 0
        self._redrawn_frames: set[int] = set()
        self._overdrawn: Counter[str] = Counter()
        self._full_screen_from: int | None = None

    def add(self, piece: Piece) -> None:
        self._held_bytes += len(piece.data)
        if not self._is_by_line and (_VERTICAL.search(piece.data) or SCREEN_SWITCH.search(piece.data)):
            self._is_by_line = True
            self._held = deque(_HeldLine(line) for each in self._held for line in each.piece.split())
            self._above.extend(line for line in list(self._held)[-1000:] for _ in range(line.height))
        for each in piece.split() if self._is_by_line else [piece]:
            self._held.append(line := _HeldLine(each))
            if self._is_by_line:
                self._switch_screens(line)
                if self._full_screen_from is None and each.form is not Form.OVERDRAWN:
                    self._draw(line)

    def release(self, kept_bytes: int) -> Iterator[Piece]:
        while self._held and self._held_bytes > kept_bytes:
            line = self._held.popleft()
            self._held_bytes -= len(line.piece.data)
            yield line.piece._replace(form=Form.OVERDRAWN) if self._is_gone(line) else line.piece

    def _is_gone(self, line: _HeldLine) -> bool:
        if line.is_overdrawn:  # a warning that got in the way of a display is not lost with it
            is_alone = self._overdrawn[line.template] == 1
            return not (is_alone and pattern_of(_SIGNS, True).occurs_in(line.text.encode()))
        return line.is_hidden or (line.frame in self._redrawn_frames and self._overdrawn[line.template] > 1)

    def _switch_screens(self, line: _HeldLine) -> None:
        for switch in SCREEN_SWITCH.finditer(line.piece.data):
            if switch[1] == b"h" and self._full_screen_from is None:
                self._full_screen_from = line.piece.offset + switch.start()
            elif switch[1] == b"l":
                if self._full_screen_from is not None or (self._began_in_full_screen and self._began_in_full_screen()):
                    self._hide(self._full_screen_from or 0, line.piece.offset + switch.end())
                self._full_screen_from = None
            self._began_in_full_screen = None

    def _hide(self, start: int, end: int) -> None:
        for line in reversed(self._held):
            offset, data = line.piece.offset, line.piece.data
            if offset + len(data) <= start:
                return
            first, last = max(0, start - offset), min(end - offset, len(data.removesuffix(b"\n")))
            line.piece = line.piece._replace(data=data[:first] + _BLANK * (last - first) + data[last:])
            line.is_hidden = end > offset + len(data) - 1 and line.piece.form is Form.LINES and not _has_text(line)

    def _draw(self, line: _HeldLine) -> None:
        data = line.piece.data.replace(UP_AND_DOWN, b"")
        leading = found[0] if (found := _LEADING_CONTROLS.match(data)) else b""
        up = max(_rows_up(leading), 0) and min(_rows_up(leading), _rows_up(data))
        if up > 0:
            self._frame, self._rows_left_in_frame = self._frame + 1, up
            self._below += [self._above.pop() for _ in range(min(up, len(self._above)))]
        for _ in range(min(-_rows_up(leading), len(self._below))):
            self._above.append(self._below.pop())
        if self._below and not (line.text or _ERASE_LINE.search(data) or _ERASE_BELOW.search(data)):
            line.is_hidden = line.piece.form is Form.LINES  # it only steps over a row
            self._above.append(self._below.pop())
            return
        erases_all = _ERASE_BELOW.search(data) or len(_ERASE_LINE.findall(leading)) >= up > 1
        for _ in range(len(self._below) if erases_all else min(line.height, len(self._below))):
            self._overdraw(self._below.pop())
        line.frame = self._frame if self._rows_left_in_frame > 0 else 0
        self._rows_left_in_frame -= line.height
        self._above.extend([line] * min(line.height, 1000))

    def _overdraw(self, line: _HeldLine) -> None:
        if not line.is_overdrawn:
            line.is_overdrawn = True
            self._overdrawn[line.template] += 1
            if line.frame:
                self._redrawn_frames.add(line.frame)


def _has_text(line: _HeldLine) -> bool:
    return bool(clean(line.piece.data, line.piece.width).strip())
