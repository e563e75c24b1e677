"""What has been typed at an attempt's terminal, so that no wait takes its echo for output.

It is kept in memory only: input may be private, and is never stored.
"""

import time
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from prockeep.model.cursors import Cursor
from prockeep.text.echo import Typed

_MOST_INPUTS = 1000
_MOST_CHARS = 1 << 20  # beside the last input, whose own call needs it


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
