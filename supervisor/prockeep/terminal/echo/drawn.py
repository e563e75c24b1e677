"""Recognising what a line editor draws, by the marks that it puts around it.

Shells and REPLs redraw an entry as it grows, with colours, suggestions and prompts, so no row need hold the typed
text. But they turn bracketed paste on at a prompt, and off when they hand the entry over:

    bash, fish 3, Python 3.13, IPython    entry, newline, off, output
    zsh                                   entry, off, a last redraw, newline, output
    fish 4                                entry, off, any number of redraws, newline, OSC 133 C, output
"""

import re
from copy import copy
from enum import Enum, auto

from prockeep.model.cursors import Cursor
from prockeep.model.output import Form, Piece
from prockeep.terminal.echo.likeness import PROMPT_END, squeezed, without_typed
from prockeep.terminal.echo.lines import LineEcho
from prockeep.text.clean import ESCAPE
from prockeep.text.reading import Reader, Row

_STYLE = r"(?:\x1b\[[0-9;]*+m|\x1b\(B)"
_MARKS = re.compile(
    rf"""
      (?P<pause>    \x1b\[\?2004l (?= (?:\x1b\[\?1004l)? \x1b\[ (?:\?2031l|>4;0m|=0u) ) )  # fish 4, with its key modes
    | (?P<off>      \x1b\[\?2004l )
    | (?P<on>       \x1b\[\?2004h )
    | (?P<prompt>   (?=\x1b\]133;A) )
    | (?P<run>      (?=\x1b\]133;C) )
    | (?P<done>     (?=\x1b\]133;D) )
    | (?P<cover>    \x1b\[\?1049h )
    | (?P<uncover>  \x1b\[\?1049l )
    # Before a prompt, zsh and fish write a sign and a row of spaces, which wraps if the output had no last newline.
    | (?P<filler>   (?: {_STYLE} (?:[%#~]|⏎|¶) {_STYLE}*+ )? (?<![ ]) [ ]{{20,}}+ \r (?:~|⏎|¶)? [ ] \r )
    """.encode(),
    re.VERBOSE,
)
_TITLE_FIRST = re.compile(rf"{_STYLE}*+\x1b\]0;[^\x07]*+\x07{_STYLE}*+\r(?!\x1b\[[0-9]*+[A-DJK])".encode())
_REDRAWING = re.compile(rb"\x08|\r(?!\r*\n)|\x1b\[[0-9]*+[A-DGHJK]")
_UP = re.compile(rb"\x1b\[[0-9]*+A")
_ZSH_REDRAWS_PROMPT = re.compile(rb"\r(?:\x1b\[[0-9;]*+[Am])*+\x1b\[J")
_ERASE_BELOW = b"\x1b[J"
_ZSH_HANDS_OVER = b"\r\r\n"
_CONTINUATION = re.compile(r"^\s*\.\.\.:?")
_TALLEST_PROMPT = 8


class _Phase(Enum):
    OUTPUT = auto()
    PROMPT = auto()  # lines are due, but another reader may have had them, and then this prompt stays empty
    ENTRY = auto()
    LAST_REDRAW = auto()
    AT_REST = auto()  # at a prompt, with nothing due
    FULL_SCREEN = auto()


class DrawnEcho:
    """Leaves out an editor's drawing of each entry. `lines` knows their texts, and takes all rows between entries.

    It begins at a prompt, with so many `entries` typed whose text is not known.
    """

    def __init__(self, entries: int = 0) -> None:
        self.lines = LineEcho("\n" * entries, by_kernel=False, by_editor=True)
        self.shows_edits = False  # keys were sent to see their effect, as a tab or an arrow is
        self.is_completing = False  # the last of those was a tab
        self.is_for_matching = False
        self.has_hidden = False  # something of the last row
        self.before_input = ""  # the text of the last row, if that is where the first input went in
        self.is_unsure = False  # what was left of the last row may yet turn out to be part of an entry
        self.held: tuple[str, ...] = ()  # the upper rows of a prompt, which go if an entry follows
        self._phase = _Phase.ENTRY if entries else _Phase.OUTPUT
        self._from = 0  # the offset at which the first input went in
        self._last_row_at = 0.0
        self._rows = 0  # that the entry has ended
        self._shown_lines = 0  # of those due, up to the last that the entry holds
        self._is_marked = True  # zsh can do without bracketed paste
        self._is_paused = False
        self._refused = ""  # an entry that fish found fault with, which it quotes and draws again

    @property
    def is_due(self) -> bool:
        return self.lines.is_due or bool(self._refused)

    def begin(self, offset: int, at_prompt: bool, is_certain: bool) -> None:
        """Say where the first input went in, and whether an editor was known or thought to be waiting for it."""
        self._from = offset
        self._phase = _Phase.OUTPUT if not at_prompt else _Phase.ENTRY if is_certain else _Phase.PROMPT

    def without(self, row: Row) -> str:
        """Return the row's whole text, less any echo. Give it each line once; the unfinished one may come again."""
        trial = self
        if row.piece.form is Form.UNFINISHED:
            trial = copy(self)
            trial.lines = copy(self.lines)
        trial.has_hidden, trial.is_unsure, trial.before_input = False, False, ""
        text = trial._follow(row)
        self.has_hidden, self.is_unsure, self.before_input = trial.has_hidden, trial.is_unsure, trial.before_input
        if row.piece.form is not Form.UNFINISHED:
            self._last_row_at = row.piece.time
        return text

    def _follow(self, row: Row) -> str:
        piece, data = row.piece, row.piece.data
        start = max(0, self._from - piece.offset)
        marks = list(_MARKS.finditer(data, start)) if b"\x1b" in data else []
        if self._phase is _Phase.OUTPUT and not marks:
            return row.text[: row.start] + self._by_text(row)
        at = 0 if self._phase is _Phase.OUTPUT else start
        text = self.before_input = _text(piece, data[:at])
        if self._is_paused and self._rows and _TITLE_FIRST.match(data):  # fish 4, if it is told to leave out OSC 133
            text += self._hand_over(self._last_row_at)
        drawn_from = at
        for mark in marks:
            kind = mark.lastgroup or ""
            if self._is_passing(kind):
                continue
            end, next_at = mark.span()
            if kind == "on" and self._phase is _Phase.OUTPUT and (erase := data.rfind(_ERASE_BELOW, at, end)) >= 0:
                end = next_at = erase  # zsh has drawn its prompt already, from there
            text += self._before_mark(piece, data[at:end], kind)
            text += self._on_mark(kind, is_line_start=not _has_text(data[drawn_from : mark.start()]) and not start)
            if kind == "filler" and text and not text.endswith("\n"):
                text += "\n"
            at = next_at
        return text + self._last_part(row, data[at:])

    def _is_passing(self, kind: str) -> bool:
        """Note a mark that begins no new phase, so that the text around it stays in one piece."""
        phase = self._phase
        is_drawing = phase in (_Phase.PROMPT, _Phase.ENTRY, _Phase.LAST_REDRAW)
        if phase is _Phase.FULL_SCREEN:
            return kind != "uncover"
        if kind == "pause":
            self._is_paused = is_drawing
            return True
        if kind in ("on", "prompt"):
            self._is_marked |= kind == "on"
            # A second switch, with a whole row between: the entry went to a `read` that never turned it off.
            is_anew = phase is _Phase.ENTRY and kind == "on" and self._rows > 0 and not self._is_paused
            is_last = phase is _Phase.LAST_REDRAW and kind == "on"
            return not (phase is _Phase.OUTPUT or is_anew or is_last)
        if kind == "done":
            return not (is_drawing and self._is_paused)
        return kind == "uncover" or (phase is _Phase.OUTPUT and kind in ("off", "run"))

    def _before_mark(self, piece: Piece, data: bytes, kind: str) -> str:
        """Return what stays of the part of a line that a mark ends."""
        text = _text(piece, data)
        if self._phase is _Phase.OUTPUT:
            return self._by_text(Row(piece._replace(form=Form.UNFINISHED), text, 0)) if text else ""
        if self._phase is _Phase.LAST_REDRAW and kind == "on":  # with echo off, bash draws not even a newline
            return text
        if self._phase in (_Phase.AT_REST, _Phase.FULL_SCREEN):
            return self._unless_refused(text)
        if self._is_prompt_unused(kind):
            return self._release() + text
        if kind == "filler" and self._rows:
            return text
        self._look_for_lines(piece, data)
        return self._hide(text)

    def _on_mark(self, kind: str, is_line_start: bool) -> str:
        was_drawing = self._phase in (_Phase.PROMPT, _Phase.ENTRY, _Phase.LAST_REDRAW)
        restored = ""
        if kind == "off" and was_drawing and not is_line_start:
            self._phase, self.held, self._rows = _Phase.LAST_REDRAW, (), 0
            return ""
        if was_drawing and not self._is_prompt_unused(kind):
            restored = self._hand_over(self._last_row_at)  # a line has the time of its end, which may be much later
        self._refused = self._refused if kind == "filler" else ""
        if kind in ("on", "prompt", "filler"):
            self._phase = _Phase.PROMPT if self.lines.editor_count else _Phase.AT_REST
            self._is_marked = kind != "filler"
        elif kind == "cover":
            self._phase = _Phase.FULL_SCREEN
        elif not self._refused:
            self._phase = _Phase.OUTPUT
        return restored

    def _is_prompt_unused(self, kind: str) -> bool:
        return self._phase is _Phase.PROMPT and kind in ("cover", "filler") and not self._is_paused

    def _last_part(self, row: Row, data: bytes) -> str:
        piece = row.piece
        text = _text(piece, data, ends_line=row.text.endswith("\n"))
        ended = data.endswith(b"\n") or piece.form in (Form.CLOSED, Form.BROKEN)
        if self._phase is _Phase.OUTPUT:
            return self._by_text(Row(piece, text, 0)) if piece.form is not Form.OVERDRAWN else ""
        if self._phase is _Phase.PROMPT:
            return self._in_prompt(piece, data, text, ended)
        if self._phase is _Phase.ENTRY:
            return self._in_entry(piece, data, text, ended)
        if self._phase is _Phase.LAST_REDRAW:
            return self._in_last_redraw(piece, data, text, ended)
        is_room_for_menu = self._phase is _Phase.AT_REST and ended and not text.strip()
        return "" if is_room_for_menu else self._unless_refused(text)

    def _in_prompt(self, piece: Piece, data: bytes, text: str, ended: bool) -> str:
        if b"\x1b" not in data and self.lines.is_far_echo(text):  # the editor has yet to draw it
            return self._hide(text)
        if self._look_for_lines(piece, data):
            self._phase, self.held = _Phase.ENTRY, ()
            return self._in_entry(piece, data, text, ended)
        if not ended:
            self.is_unsure = True
            return self._release() + text
        if len(self.held) >= _TALLEST_PROMPT:
            self._phase = _Phase.OUTPUT
            return self._release() + text
        self.held += () if piece.form is Form.OVERDRAWN else (text,)
        self.has_hidden = True
        return ""

    def _in_entry(self, piece: Piece, data: bytes, text: str, ended: bool) -> str:
        self._look_for_lines(piece, data)
        if self.is_completing and self.is_for_matching:  # what the editor adds or lists may be waited for
            self._rows, self.has_hidden = self._rows + ended, True
            return without_typed(_text(piece, piece.data), self.lines.editor_line(0))
        if not ended:
            prompt = PROMPT_END.match(text.lstrip()) if self._rows and _CONTINUATION.match(text) else None
            self.is_unsure = prompt is not None
            return self._hide(text) or (text[: len(text) - len(text.lstrip()) + prompt.end()] if prompt else "")
        is_first, self._rows = not self._rows, self._rows + 1
        is_entered = not self.lines.is_open or self.lines.editor_count > 1
        if not self._is_marked and self._shown_lines:
            return self._hide(text) + self._hand_over(piece.time)
        if is_first and not is_entered:
            return self._hide(text) or self._after_entry(piece, data)
        is_refusal = text.startswith("fish: ")
        if is_first or (self._is_paused and not is_refusal) or _REDRAWING.search(data) or self._is_of_entry(text):
            return self._hide(text)
        if is_entered and (self._shown_lines or is_refusal):  # the editor has something to say, or only looks like one
            refused = self.lines.editor_line(max(0, self._shown_lines - 1))
            text = self._hand_over(piece.time) + text
            if is_refusal:
                self._phase, self._refused = _Phase.AT_REST, refused
        return text

    def _in_last_redraw(self, piece: Piece, data: bytes, text: str, ended: bool) -> str:
        if not ended:
            return self._hide(text)
        is_over = data.endswith(_ZSH_HANDS_OVER) or not (self._rows or _has_text(data))
        if is_over:
            return self._hide(text) + self._hand_over(piece.time)
        if (self._rows or _ZSH_REDRAWS_PROMPT.search(data)) and self._rows < _TALLEST_PROMPT:
            self._rows += 1
            return self._hide(text)
        return self._hand_over(piece.time) + text  # not zsh: a picker such as fzf prints its result here

    def _look_for_lines(self, piece: Piece, data: bytes) -> bool:
        """Note which of the due lines a part of the drawing shows, and tell whether the entry holds any."""
        if not self._shown_lines:
            found = self.lines.find(_text(piece, data)) or self.lines.find(_bare(data))
            self._shown_lines = found[0] + 1 if found else 0
        elif self._phase is _Phase.ENTRY and self._rows:  # an unfinished command takes further lines, each on a row
            own_row = _CONTINUATION.sub("", _text(piece, _UP.split(data, 1)[0]))
            if (line := self.lines.editor_line(self._shown_lines)) and squeezed(own_row) == line:
                self._shown_lines += 1
        return self._shown_lines > 0

    def _is_of_entry(self, text: str) -> bool:
        row = squeezed(text)
        lines = [self.lines.editor_line(index) for index in range(max(0, self._shown_lines - 2), self._shown_lines + 1)]
        return (
            not row
            or bool(_CONTINUATION.match(text))
            or any(row in each or (each and row.endswith(each)) for each in lines)
        )

    def _after_entry(self, piece: Piece, data: bytes) -> str:
        """Return what a background job has printed behind a half-typed line."""
        text, typed = _text(piece, _REDRAWING.split(data)[-1]), self.lines.editor_line(0)
        count = 0
        for index, character in enumerate(text):
            if not (character.isspace() or typed[count : count + 1] == character):
                return text[index:] if count in (0, len(typed)) and squeezed(text) not in typed else ""
            count += not character.isspace()
        return ""

    def _hand_over(self, time: float) -> str:
        restored = self.lines.take(max(1, self._shown_lines), time)
        self._phase, self.held, self._rows, self._shown_lines, self._is_paused = _Phase.OUTPUT, (), 0, 0, False
        return restored

    def _by_text(self, row: Row) -> str:
        text = self.lines.without(row)
        self.has_hidden |= text != row.unseen
        self.is_unsure |= self.lines.is_unsure
        return text

    def _hide(self, text: str) -> str:
        """Drop a part of an entry's drawing, unless the caller wants to see what its keys did."""
        if self.shows_edits and not self.is_for_matching:
            return text
        self.has_hidden = True
        return ""

    def _unless_refused(self, text: str) -> str:
        if self._refused and self.is_for_matching and self._refused[:40] in squeezed(text):
            self.has_hidden = True
            return ""
        return text

    def _release(self) -> str:
        text, self.held = "".join(self.held), ()
        return text


def _text(piece: Piece, data: bytes, ends_line: bool = False) -> str:
    form = Form.LINES if data.endswith(b"\n") else Form.UNFINISHED
    text = Reader(Cursor(0)).row(piece._replace(data=data, form=form)).text
    return text + "\n" if ends_line and not text.endswith("\n") else text


def _bare(data: bytes) -> str:
    """Return all that was written, in order. Clean text lacks what is drawn on the rows above."""
    return ESCAPE.sub(b"", data).decode(errors="replace")


def _has_text(data: bytes) -> bool:
    return bool(_bare(data).strip())
