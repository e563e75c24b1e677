"""Telling the echo of sent lines from what a program answers."""

import re
from collections import deque

from prockeep.model.output import Form
from prockeep.text.reading import Row
from prockeep.text.redraws import rows_up

_PROMPT_END = re.compile(r"(?:[$#%>)❯➜»λ]|\.\.\.:?|\]:) ")
_LOOK_AHEAD = 3  # an echo that came out garbled must not hide those after it from us
_FRAGMENT_CHARS = 16
_EDITOR_LEFT = b"\x1b[?2004l"  # an editor turns bracketed paste off when it hands a line over
_PATIENCE_LINES = 10_000


class Echo:
    """The kernel echoes a line as it is typed; a line editor, when it reads it. Typing ahead brings both."""

    def __init__(self, sent: str = "", by_kernel: bool = False, by_editor: bool = False) -> None:
        lines = re.split(r"\r\n|[\r\n]", sent)
        if not lines[-1]:
            lines.pop()
        self._by_kernel = deque(lines if by_kernel else ())
        self._by_editor = deque(lines if by_editor else ())
        self._needs_prompt = by_kernel  # after the kernel's copy, a bare one is the program's own output
        self._prompt = ""
        self._redrawn_rows = 0  # bash draws a pasted text again when it is entered
        self._patience = _PATIENCE_LINES

    @property
    def is_due(self) -> bool:
        return bool(self._by_kernel or self._by_editor or self._redrawn_rows) and self._patience > 0

    def without(self, row: Row) -> str:
        """The row's unseen text, less any echo. Give it each line once; the unfinished one may come again."""
        if not (self.is_due and row.text):
            return row.unseen
        ended = row.piece.form is not Form.UNFINISHED
        if _EDITOR_LEFT in row.piece.data:
            self._redrawn_rows = 0
        if self._redrawn_rows:
            self._redrawn_rows -= ended
            return ""
        line = row.text.removesuffix("\n")
        self._prompt = self._prompt or line[: row.start]
        start = self._kernel_echo(line, row.start, ended)
        if start is None:
            start = self._editor_echo(line, row.start, ended, row.piece.width)
            if start is not None and ended:
                self._redrawn_rows = max(0, rows_up(row.piece.data.decode(errors="replace")))
                before = line[row.start : start]
                is_output = self._prompt and before.endswith(self._prompt)
                start = start - len(self._prompt) if is_output else row.start
        if start is None:
            self._patience -= ended
            return row.unseen
        before = line[row.start : start]
        return before + "\n" if before and ended else before

    def _kernel_echo(self, line: str, seen: int, ended: bool) -> int | None:
        if not self._by_kernel:
            return None
        expected = self._by_kernel[0]
        if not ended:
            return seen if expected.startswith(line[seen:]) else None
        if not line[seen:].endswith(expected):
            return None
        self._by_kernel.popleft()
        return len(line) - len(expected)

    def _editor_echo(self, line: str, seen: int, ended: bool, width: int) -> int | None:
        starts = [found.end() for found in _PROMPT_END.finditer(line, 0, 500)]
        if self._prompt and (at := line.find(self._prompt)) >= 0:
            starts.insert(0, at + len(self._prompt))
        bare = [] if self._needs_prompt else [seen]
        for index in range(min(len(self._by_editor), _LOOK_AHEAD if ended else 1)):
            expected = self._by_editor[index]
            for start in starts if index else starts + bare:  # only a prompt vouches for a line out of turn
                typed = line[start:]
                if not ended:
                    if expected.lstrip().startswith(typed.lstrip()):
                        return start
                elif typed.split() == expected.split() and (typed.strip() or not index):  # editors indent
                    for _ in range(index + 1):
                        self._by_editor.popleft()
                    return start
        return self._wrapped_echo(line, seen, width) if ended and self._by_editor else None

    def _wrapped_echo(self, line: str, seen: int, width: int) -> int | None:
        """Python's REPL breaks a long line into rows itself, and draws them in no order."""
        expected, fragment = self._by_editor[0], line[seen:].strip(" \\")[-_FRAGMENT_CHARS:]
        if len(self._prompt) + len(expected) < width - 1 or not fragment or fragment not in expected:
            return None
        if expected.rstrip().endswith(fragment):
            self._by_editor.popleft()
        return seen
