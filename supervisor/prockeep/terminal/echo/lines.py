"""Recognising the echo of typed lines by their text."""

import re

from prockeep.model.output import Form
from prockeep.terminal.echo.likeness import (
    PROMPT_END,
    find_typed,
    is_like_prompt,
    squeezed,
    without_right_prompt,
    without_typed,
)
from prockeep.text.reading import Row

_LOOK_AHEAD = 3  # an echo that came out garbled, or never, must not hide those after it from us
_SOONEST_TYPE_AHEAD_S = 0.5  # the keeper waits a second
_SHORTEST_GLUED_LINE = 8  # a shorter one may end a line of output by chance
_PATIENCE_LINES = 10_000
_BLOCK_ENDS = ("done", "fi", "esac", "end")
_SPACE = re.compile(r"(?<=\S) ")


class LineEcho:
    """Keeps the typed lines whose echo is still to come, and leaves it out of rows.

    The kernel echoes a line as it is typed; a line editor, when it reads it. Typing ahead brings both.

    Reading rows only moves positions in the lists of lines, so a shallow copy can try a row out.
    """

    def __init__(self, sent: str, by_kernel: bool, by_editor: bool) -> None:
        self.is_open = False  # the last line has had no Enter
        self.is_unsure = False  # the last row was unfinished, and an echo may be on its way there
        self.is_edited = False  # keys have changed the line, so its text is not known
        self.is_at_editor = False  # the next row is a prompt at which a line editor waits
        self.is_relayed = False  # a terminal further on echoes at once what its program does not read yet
        self.typed_after = ""  # the unfinished line at the time of a later input
        self.known_prompts: tuple[str, ...] | None = ()  # None at a shell that has shown none yet
        self._by_kernel: list[str] = []
        self._by_editor: list[str] = []
        self._kernel_next = self._editor_next = 0
        self._first_bare = 0  # from here to `_editor_next`, lines were shown bare, and may come again after a prompt
        self._needs_prompt = False  # after the kernel's copy, a bare one is the program's own output
        self._doubtful = ""  # bare rows that came too soon to have been typed ahead: then they were output
        self._echoed_at = 0.0
        self._prompt = ""
        self._patience = 0
        self.add(sent, by_kernel, by_editor)

    def add(self, sent: str, by_kernel: bool, by_editor: bool, time: float = 0.0) -> None:
        """Expect more input, which goes on with the last line if that is open."""
        lines = re.split(r"\r\n|[\r\n]", sent)
        is_open = bool(lines[-1]) or (not sent and self.is_edited)
        if not is_open:
            lines.pop()
        if not lines:
            return
        self._needs_prompt = by_kernel or (self._needs_prompt and self.is_due)
        if by_kernel:
            self._extend(self._by_kernel, self._kernel_next, lines)
        if by_editor:
            self._extend(self._by_editor, self._editor_next, [squeezed(line) for line in lines])
        self.is_open, self._patience, self._echoed_at = is_open, _PATIENCE_LINES, max(self._echoed_at, time)

    @property
    def is_due(self) -> bool:
        return bool(self.editor_count or self._kernel_next < len(self._by_kernel)) and self._patience > 0

    @property
    def editor_count(self) -> int:
        """How many lines an editor may yet show."""
        return len(self._by_editor) - self._first_bare if self._patience > 0 else 0

    def editor_line(self, index: int) -> str:
        """Return one of those lines, squeezed."""
        return self._by_editor[self._first_bare + index] if index < self.editor_count else ""

    def find(self, text: str) -> tuple[int, int] | None:
        """Find one of the next of those lines in a text. Return which it is, and where it begins."""
        for number in self._candidates(_LOOK_AHEAD):
            if (at := find_typed(text, self._by_editor[number])) is not None:
                return number - self._first_bare, at
        return None

    def is_far_echo(self, text: str) -> bool:
        """Tell whether a text is a due line that a terminal behind a relay has echoed, in turn or not."""
        return self.is_relayed and bool(text.strip()) and squeezed(text) in self._by_editor[self._editor_next :]

    def take(self, count: int, time: float) -> str:
        """Note that an editor has shown so many lines. Return the output that was mistaken for their echo."""
        count = min(count, self.editor_count)
        last = self._first_bare + count - 1
        # Output can equal the next line. That shows once the editor echoes the line, and it is then given back.
        restored = self._doubtful if last < self._editor_next else ""
        self._first_bare, self._editor_next = last + 1, max(self._editor_next, last + 1)
        self._doubtful, self._echoed_at, self.is_at_editor = "", max(self._echoed_at, time), False
        unseen = len(self._by_kernel) - self._kernel_next
        if (
            count
            and unseen > self.editor_count
            and squeezed(self._by_kernel[self._kernel_next]) == self._by_editor[last]
        ):
            self._kernel_next += 1  # the editor turned the kernel's echo off just before the line went in
        return restored

    def without(self, row: Row) -> str:
        """Return the row's unseen text, less any echo. Give it each line once; the unfinished one may come again."""
        self.is_unsure = False
        if not (self.is_due and row.text):
            return row.unseen
        ended = row.piece.form is not Form.UNFINISHED
        line = row.text.removesuffix("\n")
        if not self._prompt and (not self.known_prompts or self._may_be_prompt(line[: row.start])):
            self._prompt = line[: row.start]
        start, restored = self._kernel_echo(line, row.start, ended), ""
        is_half_typed = ended and self.is_open and self.editor_count == 1 and self.is_at_editor
        if is_half_typed and (rest := without_typed(row.unseen, self.editor_line(0))) != row.unseen:
            self.is_at_editor = not self.is_edited  # after a key such as Ctrl-C, the next row may be output
            return rest if rest.strip() else ""  # not Enter but other output has ended the row
        if start is None and (found := self._editor_echo(line, row, ended)):
            number, start, is_bare = found
            self.is_unsure = not ended
            if ended and is_bare:
                self._note_bare(number, line[start:], row.piece.time)
            elif ended:
                restored = self.take(number + 1 - self._first_bare, row.piece.time)
                is_output = self._prompt and line[row.start : start].endswith(self._prompt)
                start = start - len(self._prompt) if is_output else row.start
        if ended:
            self.is_at_editor = False
        if start is None and _is_hardly_output(line) and self.is_far_echo(line):
            return ""
        if start is None:
            self._patience -= ended
            return row.unseen
        before = line[row.start : start]
        return restored + (before + "\n" if before and ended else before)

    def _extend(self, queue: list[str], position: int, lines: list[str]) -> None:
        if self.is_open and position < len(queue):
            queue[-1] += lines[0]
            lines = lines[1:]
        queue.extend(lines)

    def _candidates(self, ahead: int) -> list[int]:
        """List the lines that an editor may show next: the first and the last that were bare, then the unseen."""
        bare = range(self._first_bare, self._editor_next)
        unseen = range(self._editor_next, min(self._editor_next + ahead, len(self._by_editor)))
        return list(dict.fromkeys([*bare[:ahead], *bare[-1:], *unseen]))

    def _note_bare(self, number: int, text: str, time: float) -> None:
        # Behind a relay the time says nothing.
        if time - self._echoed_at < _SOONEST_TYPE_AHEAD_S and not (self.is_relayed and _is_hardly_output(text)):
            self._doubtful += text + "\n"
        else:
            self._doubtful = ""
        self._editor_next, self._echoed_at = number + 1, time

    def _kernel_echo(self, line: str, seen: int, ended: bool) -> int | None:
        """Return where the kernel's echo of a due line begins in a row, if it holds one."""
        due = self._by_kernel[self._kernel_next : self._kernel_next + _LOOK_AHEAD]
        if not due:
            return None
        if not ended:
            if due[0].startswith(line[seen:]):
                return seen
            return len(line) - len(due[0]) if len(due[0]) >= _SHORTEST_GLUED_LINE and line.endswith(due[0]) else None
        for index, expected in enumerate(due):
            is_in_turn = not index and line[seen:].endswith(expected)
            if is_in_turn or (expected and line[seen:] == expected):
                self._kernel_next += index + 1
                return len(line) - len(expected)
        return None

    def _editor_echo(self, line: str, row: Row, ended: bool) -> tuple[int, int, bool] | None:
        """Return the number of the line that a row echoes, where it begins, and whether no prompt is before it."""
        starts = [found.end() for found in PROMPT_END.finditer(line, 0, 500)]
        if self._needs_prompt:  # a shell with no editor prints prompt after prompt, and then its output
            del starts[1:]
        if self._prompt and (at := line.find(self._prompt)) >= 0:
            starts.insert(0, at + len(self._prompt))
        if not ended and self.known_prompts:  # too little of the line may be drawn to be found by its text
            starts += [gap.end() for gap in _SPACE.finditer(line, 0, 200) if self._may_be_prompt(line[: gap.end()])]
        for number in self._candidates(_LOOK_AHEAD if ended else 1):
            expected, is_in_turn = self._by_editor[number], number == self._editor_next
            at_text = find_typed(line, expected)
            is_after_prompt = at_text is not None and self._may_be_prompt(line[:at_text])
            for start in [*starts, at_text] if at_text and is_after_prompt else starts:
                if _fits(line[start:], expected, ended) and (expected or is_in_turn or not ended):
                    return number, start, False
            # Only a prompt vouches for a line out of turn.
            if not is_in_turn or self._needs_prompt:
                continue
            is_begun = at_text is not None or (not ended and bool(expected) and expected[:4] in squeezed(line))
            if self.is_at_editor and ((ended or not self.is_open) if self.is_edited else is_begun):
                return number, row.start, False  # whatever else the editor drew around it
            for start in (row.start, len(self.typed_after) if line.startswith(self.typed_after) else row.start):
                if expected and _fits(line[start:], expected, ended):
                    return number, start, True
            if (at_end := self._glued_to_output(line, expected, row)) is not None:
                return number, at_end, True
        return None

    def _may_be_prompt(self, text: str) -> bool:
        if self.known_prompts is None:
            return bool(text.strip())
        return any(is_like_prompt(text, each) for each in self.known_prompts)

    def _glued_to_output(self, line: str, expected: str, row: Row) -> int | None:
        """Find the kernel's echo of a line that was typed ahead, behind output that had not ended its line."""
        is_late = self.is_relayed or row.piece.time - self._echoed_at >= _SOONEST_TYPE_AHEAD_S
        if not (is_late and len(expected) >= _SHORTEST_GLUED_LINE and squeezed(line).endswith(expected)):
            return None
        return [at for at, character in enumerate(line) if not character.isspace()][-len(expected)]


def _is_hardly_output(typed: str) -> bool:
    """A program may well print a value that is typed next, but hardly a command with arguments or a block's end."""
    return " " in typed.strip() or typed.strip() in _BLOCK_ENDS


def _fits(text: str, expected: str, ended: bool) -> bool:
    shown = {squeezed(text), squeezed(without_right_prompt(text))}
    return expected in shown if ended else any(expected.startswith(each) for each in shown)
