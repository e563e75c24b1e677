"""Whether a screen asks for input. It takes no more than every system can tell: the terminal's mode and its screen."""

import re
from typing import NamedTuple

from prockeep.terminal.echo.likeness import is_like_prompt
from prockeep.terminal.emulator import View
from prockeep.terminal.prompts import (
    ends_in_symbol,
    has_spinner,
    is_counter,
    is_plain_prompt,
    looks_like_prompt,
    shows_menu,
)
from prockeep.text.pickers import is_open_picker

SETTLE_S = 0.3  # how long doubtful signs must hold
DRAWING_S = 0.05  # a program that surely reads may still be drawing
_GLANCE_S = 0.02  # between two looks at the CPU time of a program that may have gone to work
_FRAME_S = 0.2  # longer than a spinner shows one frame

_PLACES_CURSOR = re.compile(rb"\x1b\[(?:[2-9]|[1-9][0-9]+)G\Z")  # as Node's readline does after any prompt


class Signs(NamedTuple):
    """What is known of a job whose output has been taken in. Most of it counts from the last input."""

    view: View | None  # None on pipes
    is_raw: bool = False  # the kernel does not edit lines
    has_readline: bool = False  # the terminal is in the mode that readline and zsh set
    new_line: str = ""  # the unfinished line, if it has grown
    last_bytes: bytes = b""  # of that line
    is_entered: bool = False  # the input ended in Enter, so that whatever asked for it has had its answer
    has_printed: bool = True
    has_new_prompt: bool = True  # bracketed paste has been turned on
    old_prompt: str = ""  # the one that the input was typed at
    has_lines_in_flight: bool = False  # behind ssh, more typed lines may wait for the next prompt


def quiet_needed(signs: Signs) -> float | None:
    """Return for how long the job must have printed nothing to count as asking for input; None if it does not ask."""
    needed = _by_screen(signs)
    return SETTLE_S if needed is not None and signs.has_lines_in_flight else needed


def quiet_needed_unseen(signs: Signs, has_echo: bool) -> float | None:
    """Do as `quiet_needed` does, by mode and prompt alone, where the system does not show whether anything reads."""
    view = signs.view
    if view and signs.is_raw:
        needed = quiet_needed(signs)
        return needed if needed is None else max(needed, _GLANCE_S if signs.old_prompt else _FRAME_S)
    if view and view.before_cursor and signs.has_printed and not has_echo:  # it asks for a password
        return DRAWING_S
    if not looks_like_prompt(signs.new_line) or (view and not view.shows_cursor):
        return None
    return _FRAME_S if is_plain_prompt(signs.new_line) else SETTLE_S


def _by_screen(signs: Signs) -> float | None:
    view = signs.view
    if view and view.alternate:
        return DRAWING_S
    if view and (has_spinner(view.cursor_line) or (signs.is_entered and not signs.has_printed)):
        return None
    if view and signs.is_raw and view.shows_cursor and (view.bracketed_paste or signs.has_readline):
        return _at_editor(signs, view)
    is_cursor_shown = not view or view.shows_cursor  # progress displays hide it
    if is_cursor_shown and is_plain_prompt(signs.new_line):
        return 0
    if looks_like_prompt(signs.new_line) and (is_cursor_shown or signs.new_line.lstrip().startswith("? ")):
        return _FRAME_S
    if view and signs.is_raw and (view.reports_mouse or _is_in_field(signs, view) or _shows_menu(view)):
        return _FRAME_S if signs.has_printed else SETTLE_S
    return None


def shows_picker(view: View, unfinished_line: bytes) -> bool:
    """Tell a picker such as `fzf --height` from a shell, which moves the cursor just so in an entry of several rows."""
    return (view.reports_mouse or not view.bracketed_paste) and is_open_picker(unfinished_line)


def _at_editor(signs: Signs, view: View) -> float | None:
    """Judge a terminal in a line editor's mode. The editor reads only while it has a prompt up, of whatever look."""
    before = view.before_cursor
    if view.bracketed_paste and signs.is_entered and not signs.has_new_prompt:
        # The entry goes on in a new row; or, behind ssh, it is about to be handed over.
        is_new_row = view.cursor_col > 0 and (not before.strip() or looks_like_prompt(before))
        return SETTLE_S if is_new_row or _is_in_field(signs, view) or _shows_menu(view) else None
    if is_plain_prompt(signs.new_line):
        return 0
    if before.strip() and signs.has_printed:
        return DRAWING_S
    return SETTLE_S if before.strip() or view.bracketed_paste else None


def _is_in_field(signs: Signs, view: View) -> bool:
    """Tell whether the cursor stands where text is typed."""
    before, rows, row = view.before_cursor, view.text.split("\n"), view.cursor_row
    if before.lstrip().startswith("? "):
        return True
    if not (view.shows_cursor and before.strip()):
        return False
    neighbours = [*rows[max(0, row - 1) : row], *rows[row + 1 : row + 2], view.cursor_line[view.cursor_col :]]
    is_old_prompt = is_like_prompt(before, signs.old_prompt) and len(before.split()) <= len(signs.old_prompt.split())
    is_typed_at = not signs.is_entered and bool(signs.old_prompt) and before.startswith(signs.old_prompt)
    is_placed = _PLACES_CURSOR.search(signs.last_bytes) is not None
    return (
        is_old_prompt or is_typed_at or is_placed or ends_in_symbol(signs.new_line) or any(map(is_counter, neighbours))
    )


def _shows_menu(view: View) -> bool:
    return shows_menu(view.text.split("\n"), not view.shows_cursor)
