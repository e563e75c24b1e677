"""What has been typed at an attempt's terminal, so that no wait takes its echo for output.

It is kept in memory only: input may be private, and is never stored.
"""

import os
import shlex
import time
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from prockeep.model import requests
from prockeep.model.cursors import Cursor
from prockeep.model.keys import CTRL_C, TAB, key_bytes
from prockeep.system.process import InputWait
from prockeep.terminal.echo.inputs import Typed
from prockeep.terminal.echo.likeness import is_like_prompt, squeezed
from prockeep.terminal.emulator import View
from prockeep.terminal.live import LiveTerminal
from prockeep.terminal.prompts import looks_like_prompt
from prockeep.terminal.typing_plans import Probe, TypingPlan, is_editing

Memo = dict[str, Any]  # describes an input, and is stored as the receipt of its call

_MOST_INPUTS = 1000
_MOST_CHARS = 1 << 20  # beside the last input, whose own call needs it

_ENTER = (b"\r", b"\n")
_RELAY_DELAY_S = 1.0  # the echo from the far side of ssh may take so long
_SHELLS = ("bash", "zsh", "fish", "sh", "ksh")
_OPEN_CHARS = 12  # this much of a line that has had no Enter is kept, to find it on the screen
_MOST_PROMPTS = 4  # a shell comes back when the program that it started ends


class Sent(NamedTuple):
    """The input that a call has typed, as far as a wait for the next prompt needs it."""

    at: Cursor
    ends_in_escape: bool = False
    ends_in_enter: bool = False
    offset: int = 0  # of the next byte of output
    prompts: int = 0  # how many the terminal had counted
    prompt: str = ""  # the one that it was typed at
    has_lines_in_flight: bool = False  # a relay takes all lines at once, so the next prompt may not be the last one


class TypedInputs:
    """The recent inputs of one attempt, numbered in the order in which they were typed."""

    def __init__(self) -> None:
        self.last_sent: Sent | None = None
        self.open_line: str | None = None  # the end of a line that has had no Enter
        self.prompts: tuple[str, ...] = ()  # the last few prompts of a line editor at which input was typed
        self.typed_at = 0.0
        self.is_answered = True  # the job has been seen to wait for input since the last one
        self._inputs: tuple[Typed, ...] = ()  # replaced whole, since waits read it from other threads
        self._chars = 0
        self._count = 0

    @property
    def last(self) -> Typed | None:
        return self._inputs[-1] if self._inputs else None

    def add(self, typed: Typed, sent: Sent, open_line: str | None) -> Typed:
        """Remember an input, and return it with its number. The oldest are forgotten to stay within the limits."""
        typed = typed._replace(number=self._count)
        dropped = max(0, len(self._inputs) + 1 - _MOST_INPUTS)
        self._chars -= sum(len(each.text) for each in self._inputs[:dropped])
        while self._chars > _MOST_CHARS:
            self._chars -= len(self._inputs[dropped].text)
            dropped += 1
        self._inputs = (*self._inputs[dropped:], typed)
        self._chars += len(typed.text)
        self._count += 1
        self.last_sent = sent
        self.open_line = open_line
        self.typed_at = time.monotonic()
        self.is_answered = False
        self.prompts = typed.prompts or ()
        return typed

    def withdraw(self, typed: Typed) -> None:
        """Forget an input that the keeper refused."""
        if typed in self._inputs:
            self._inputs = tuple(each for each in self._inputs if each.number != typed.number)
            self._chars -= len(typed.text)
            self.last_sent = None

    def reaching(self, cursor: Cursor) -> Callable[[int], Typed | None]:
        """Return a function that gives the input after a number, among those whose echo may lie beyond a cursor."""
        earlier = (each for each in reversed(self._inputs) if each.is_fresh and each.at.offset < cursor.offset)
        first = next((each.number for each in earlier), 0)
        for each in reversed(self._inputs):  # the usual case: the cursor is where the last input went in
            if each.is_fresh and each.at == cursor:
                first = each.number
            elif each.at.offset < cursor.offset:
                break

        def after(number: int) -> Typed | None:
            inputs = self._inputs
            index = bisect_right(inputs, max(number, first - 1), key=lambda each: each.number)
            return inputs[index] if index < len(inputs) else None

        return after


def terminal_memo(
    plan: TypingPlan,
    probe: Probe,
    view: View,
    line_start: int,
    line: bytes,
    terminal: LiveTerminal,
    inputs: TypedInputs,
) -> Memo:
    """Describe the terminal as an input finds it, with its unfinished line. The memo is stored, so it holds no text."""
    is_inline = not (view.alternate or view.reports_mouse) and view.shows_cursor
    is_marked = view.bracketed_paste and (is_inline or plan.is_pasted)
    is_waiting = probe["wait"] != InputWait.NONE and not probe["unread"]
    is_relayed = bool(probe.get("relays"))
    has_arrived = not is_relayed or (
        bool(view.before_cursor) and (inputs.is_answered or time.monotonic() - inputs.typed_at > _RELAY_DELAY_S)
    )
    is_edited = is_editing(probe, view)
    at_editor = is_edited and (is_marked or probe["quotes"])
    row = view.before_cursor  # behind a relay, this may as well be the output of a command that still runs
    is_known = any(is_like_prompt(row, each) for each in inputs.prompts)
    may_be_prompt = not (is_relayed and inputs.prompts) or is_known or looks_like_prompt(row)
    at_editor = at_editor or (is_relayed and is_inline and bool(row.strip()) and may_be_prompt)
    return {
        "time": time.time(),
        "at_prompt": is_edited and is_waiting and is_inline and (at_editor or may_be_prompt),
        "offset": line_start + len(line),
        "is_pasted": plan.is_pasted,
        "is_marked": is_marked,
        "is_relayed": is_relayed,
        "at_editor": at_editor,
        "is_fresh": is_waiting and has_arrived and not _is_line_open(probe, view, line_start, terminal, inputs),
    }


def remember(
    inputs: TypedInputs, request: requests.Send, memo: Memo, job: int, terminal: LiveTerminal | None, is_shell: bool
) -> tuple[Typed, Sent]:
    """Add an input to those that an attempt remembers. The memo of an earlier release lacks most fields."""
    at, keys = Cursor.parse(memo["cursor"], job), [key_bytes(key, False) for key in request.keys]
    at_editor, is_fresh = memo.get("at_editor", False), memo.get("is_fresh", False)
    open_line = None if is_fresh else inputs.open_line
    text = _text_to_echo(request, memo.get("is_pasted", False), at_editor)
    is_in_line = at_editor or open_line is not None or bool(text)  # or else the keys work a menu or a pager
    has_edits = is_in_line and any(key not in _ENTER for key in keys)
    if is_in_line:
        text += "\n" * sum(key in _ENTER for key in keys)
    if keys:
        ends_in_enter = keys[-1] in _ENTER
    else:
        ends_in_enter = request.text is not None and (request.newline or text.endswith("\n"))
    is_echoed = memo["by_kernel"] or memo["by_editor"]
    if text.endswith(("\n", "\r")) or CTRL_C in keys or request.eof or not is_echoed:
        open_line = None
    elif text or has_edits:
        open_line = squeezed((open_line or "") + text[-200:].rpartition("\n")[2])[-_OPEN_CHARS:]
    offset = memo.get("offset", at.offset)
    sent = Sent(at, memo["ends_in_escape"], ends_in_enter, offset, terminal.prompts if terminal else 0)
    if terminal and memo.get("at_prompt"):
        sent = sent._replace(prompt=terminal.view().before_cursor if is_fresh else "".join(inputs.prompts[-1:]))
    lines_read_at_once = 1 if is_fresh else 0
    if memo.get("is_relayed") and text.count("\n") > lines_read_at_once:
        sent = sent._replace(has_lines_in_flight=True)
    others = [each for each in inputs.prompts if not is_like_prompt(sent.prompt, each)]
    prompts = tuple(filter(None, [*others, sent.prompt]))[-_MOST_PROMPTS:]
    typed = Typed(
        at,
        offset,
        text,
        by_kernel=memo["by_kernel"],
        by_editor=memo["by_editor"],
        has_edits=has_edits,
        ends_in_tab=keys[-1:] == [TAB],
        is_fresh=is_fresh,
        at_editor=at_editor,
        is_marked=memo.get("is_marked", False),
        is_relayed=memo.get("is_relayed", False),
        prompts=prompts or (None if is_shell else ()),
        time=memo.get("time", 0.0),
    )
    return inputs.add(typed, sent, open_line), sent


def _text_to_echo(request: requests.Send, is_pasted: bool, at_editor: bool) -> str:
    """Return a request's text as its echo will show it, without the keys that follow it."""
    text = "" if request.secret else (request.text or b"").decode(errors="surrogateescape")
    if is_pasted:
        text = text.replace("\r", " ").replace("\n", " ")  # it is one entry
    if request.newline and request.text is not None and (at_editor or not request.secret):
        text += "\n"
    return text


def is_interactive_shell(command: list[str]) -> bool:
    """Tell whether a job's command is a shell with no script, which will show a prompt before it reads."""
    try:
        words = shlex.split(command[2]) if len(command) == 3 and command[1] == "-c" else command
    except ValueError:
        return False
    words = words[1:] if words[:1] == ["exec"] else words
    options = [word for before, word in pairwise(words) if before not in ("--rcfile", "--init-file")]
    are_options = all(word.startswith("--") or (word.startswith("-") and "c" not in word) for word in options)
    return bool(words) and os.path.basename(words[0]) in _SHELLS and are_options


def _is_line_open(probe: Probe, view: View, line_start: int, terminal: LiveTerminal, inputs: TypedInputs) -> bool:
    """Tell whether text that had no Enter still waits for one. A program that reads single keys has taken it."""
    last, sent = inputs.last, inputs.last_sent
    if inputs.open_line is None or not (last and sent):
        return False
    if (probe["canonical"] and last.by_kernel) or (view.bracketed_paste and terminal.prompts == sent.prompts):
        return True
    if last.has_edits:
        return last.at.offset == line_start
    if inputs.open_line in squeezed(view.cursor_line):
        return True
    row_above = "".join(view.text.split("\n")[max(0, view.cursor_row - 1) : view.cursor_row])  # the line may wrap
    return squeezed(row_above + view.before_cursor).endswith(inputs.open_line)
