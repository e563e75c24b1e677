"""What is left on a terminal's line after carriage returns, backspaces and cursor motion."""

import re
import unicodedata

MOTION = r"\[[0-9]{0,5}[ABCDGKPX@]"
LINE_STARTS = ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G")
_WIPING_DRAFT = re.compile(r"\r[^\r\x08\x1b]*+\x1b\[[02]?K")
_LEAPS = re.compile(r"\x1b\[[0-9]*+[ABCG@]")
_TOKENS = re.compile(rf"(\r|\x08|\x1b{MOTION})")
_VERTICAL = re.compile(r"\x1b\[([0-9]{0,5})([AB])")
_WIDEST = 1000  # bounds the work and the padding that one short sequence can ask for


def collapse(line: str, width: int) -> str:
    """Return what a line shows in the end. The usual cases need no replay."""
    if "\x08" not in line and "\r" not in line and "\x1b" not in (plain := line.replace("\x1b[K", "")):
        return plain  # compilers erase after each colour, at the end of the line, where there is nothing
    if line.isascii() and "\x08" not in line and "\x1b" not in line:
        drafts = line.split("\r")
        if not width or max(map(len, drafts)) <= width:
            return _overlay(drafts)
    return replay(_from_last_wipe(line, width), width)


def replay(line: str, width: int) -> str:
    """Follow every motion, which takes a microsecond for each byte."""
    row = _Line(width)
    for index, token in enumerate(_TOKENS.split(line)):
        if index % 2:
            row.control(token)
        elif token:
            row.write(token)
    return row.text()


def _from_last_wipe(line: str, width: int) -> str:
    """Drop the drafts of a progress bar that a later one has erased."""
    for start in LINE_STARTS[1:]:
        line = line.replace(start, "\r")
    end = len(line)
    while (at := line.rfind("\r", 0, end)) > 0:
        if _WIPING_DRAFT.match(line, at) or line.endswith("\x1b[2K", 0, at):
            return line if width and _may_leave_its_row(line[:at], width) else line[at:]
        end = at
    return line


def _may_leave_its_row(drafts: str, width: int) -> bool:
    return max(map(len, drafts.encode().split(b"\r"))) >= width or bool(_LEAPS.search(drafts))


def _rows_up(output: str) -> int:
    """Return how far the cursor motions in some output lead up, in all."""
    return sum(int(count or 1) * (1 if way == "A" else -1) for count, way in _VERTICAL.findall(output))


def _overlay(drafts: list[str]) -> str:
    """Lay the drafts of a line over each other. Each shows where it is longer than all later ones."""
    last = drafts.pop()
    parts, covered = [], len(last)
    for draft in reversed(drafts):
        if len(draft) > covered:
            parts.append(draft[covered:])
            covered = len(draft)
    return last + "".join(parts).rstrip(" ")


def _cells(text: str) -> list[str]:
    """Split a text into one entry for each column. A wide character is followed by an empty one."""
    if text.isascii():
        return list(text)
    cells: list[str] = []
    for character in text:
        if cells and unicodedata.combining(character) and len(cells[-1]) < 32:
            cells[-1] += character
        else:
            cells += [character, ""] if unicodedata.east_asian_width(character) in "WF" else [character]
    return cells


class _Line:
    """A line that wraps into rows of `width` columns, or never if that is 0."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._cells: list[str] = []
        self._at = 0
        self._above = 0  # rows by which the cursor has left this line, to redraw earlier ones
        self._just_wrote = False  # a terminal wraps only when the next character comes

    def text(self) -> str:
        return "".join(self._cells[: self._at]) + "".join(self._cells[self._at :]).rstrip(" ")

    def write(self, text: str) -> None:
        if self._above:
            return
        cells = _cells(text)
        self._cells += " " * (self._at - len(self._cells))
        self._cells[self._at : self._at + len(cells)] = cells
        self._at += len(cells)
        self._just_wrote = True

    def control(self, token: str) -> None:
        if self._above:
            self._above = max(0, self._above + _rows_up(token))
            return
        if self._width and self._just_wrote and self._at % self._width == 0:
            self._at -= 1
            if token[-1] == "K":  # a colour's trailing erase must not take the row's last character
                self._at += 1
                return
        self._just_wrote = False
        start = self._at - self._at % self._width if self._width else 0
        end = start + self._width if self._width else max(len(self._cells), _WIDEST) + 1
        if token == "\r":
            self._at = start
        elif token == "\x08":
            self._at = max(start, self._at - 1)
        elif token[-1] == "K":
            self._erase(int(token[2:-1] or 0), start, end)
        else:
            self._edit(token[-1], min(max(1, int(token[2:-1] or 1)), _WIDEST), start, end)

    def _erase(self, mode: int, start: int, end: int) -> None:
        if mode and self._at - start > _WIDEST:
            del self._cells[: self._at]
            self._at = 0
        self._blank(start if mode else self._at, self._at + 1 if mode == 1 else end)

    def _blank(self, start: int, end: int) -> None:
        if end >= len(self._cells):
            del self._cells[start:]
        else:
            self._cells[start:end] = " " * (end - start)

    def _edit(self, action: str, count: int, start: int, end: int) -> None:
        at, is_near_end = self._at, len(self._cells) - self._at <= _WIDEST
        if action == "C":
            self._at = min(end - 1, at + count)
        elif action == "D":
            self._at = max(start, at - count)
        elif action == "G":
            self._at = min(end - 1, start + count - 1)
        elif action == "A":
            self._above = max(0, count - start // self._width) if self._width and self._cells else 0
            self._at -= min(start, count * self._width)
        elif action == "B":
            self._at = min(at + count * self._width, max(at, len(self._cells)))
        elif action == "X":
            self._blank(at, min(end, at + count))
        elif action == "P" and is_near_end:
            del self._cells[at : at + count]
        elif action == "@" and is_near_end and at < len(self._cells):
            self._cells[at:at] = " " * count
