"""How a text is best typed at whatever reads a job's input now, and which echo to expect of it."""

import re
from typing import Any, NamedTuple

from prockeep.system.process import BLOCKED, InputWait
from prockeep.terminal.emulator import View

Probe = dict[str, Any]  # a keeper's account of the terminal's mode, and of whatever reads it

_MOST_PACED_LINES = 10_000  # more is data, for which a line at a time is too slow
_NEEDS_PASTING = re.compile(rb"\n |\t")  # typed, it would be indented again, or its tabs would complete
_COMMAND_PROMPT = re.compile(r"(?:[$#%>]|\.\.\.|\((?:gdb|lldb|Pdb)\)|In \[\d+\]:)(?: |$)")
_QUESTION = re.compile(r"[:?] ?$")
_ASKS_FOR_SECRET = re.compile(r"pass|secret|token|key|pin|code", re.IGNORECASE)


class TypingPlan(NamedTuple):
    """The bytes to type for a text, and who will echo them."""

    data: bytes
    paced_lines: int = 0  # so many lines are typed one by one, each once something reads
    by_kernel: bool = False  # the kernel will echo it
    by_editor: bool = False  # a line editor may echo it
    is_pasted: bool = False


def with_guessed_wait(probe: Probe, has_editor: bool, has_asked: bool) -> Probe:
    """Guess a probe's `wait` where the system does not show it.

    A job that has asked for input, or that reads raw keys, counts as blocked on its input. A line editor that has
    turned the kernel's editing back on is running a command, and so does not wait.
    """
    if probe["wait"] != InputWait.UNKNOWN:
        return probe
    if has_asked or not (has_editor or probe["canonical"] or probe.get("relays")):
        return probe | {"wait": InputWait.BLOCKED}
    if has_editor and probe["canonical"]:
        return probe | {"wait": InputWait.NONE}
    return probe


def with_lasting_wait(probe: Probe, earlier: str) -> Probe:
    """Keep the `earlier` wait of an event loop that has printed nothing since it asked for input.

    Such a loop wakes for timers and for garbage collection, so a probe can find it busy while its prompt still stands.
    """
    is_loop = earlier in (InputWait.BUSY_LOOP, InputWait.IDLE_LOOP)
    if is_loop and probe["wait"] == InputWait.NONE and not probe["unread"]:
        return probe | {"wait": earlier}
    return probe


def is_editing(probe: Probe, view: View) -> bool:
    """Tell whether a line editor reads the input.

    A program that only turned the kernel's editing off shows no prompt. A relay such as ssh may hide one.
    """
    has_signs = view.before_cursor or view.bracketed_paste or probe["quotes"]
    return not probe["canonical"] and bool(has_signs or probe["wait"] not in BLOCKED)


def would_show_secret(probe: Probe, view: View) -> bool:
    """Tell whether typed text would be shown. A line editor turns the kernel's echo off, but draws each key itself."""
    return bool(probe["echo"] or (not probe["canonical"] and is_command_line(view.before_cursor)))


def is_command_line(line: str) -> bool:
    """Tell the prompt of a shell or a REPL, with whatever has been typed at it, from a program's question."""
    prompt = _COMMAND_PROMPT.search(line)
    if not prompt or _QUESTION.search(line, prompt.end()):
        return False
    is_shell = prompt[0][0] in "$#%"  # its folder may have any name, such as `code`
    return is_shell or not _ASKS_FOR_SECRET.search(line, 0, prompt.end())


def plan_typing(text: bytes, newline: bool, probe: Probe, view: View | None, has_editor: bool) -> TypingPlan:
    """Choose how to type a text. `has_editor` says that the job has shown a line editor, which may come back."""
    if not view:
        return TypingPlan(text + b"\n" * newline)
    text, enter = text.replace(b"\r\n", b"\n"), b"\r" * newline
    is_read_plainly = probe["canonical"] and (probe["wait"] in BLOCKED or not probe["echo"])
    at_editor = is_editing(probe, view)
    if view.alternate or is_read_plainly or not (at_editor or has_editor):
        return TypingPlan(text + enter, by_kernel=probe["echo"], by_editor=probe["canonical"] and not is_read_plainly)
    lines = len((text + enter + b".").splitlines()) - 1  # the dot makes this count only lines that have ended
    # Readline and its kin take a line at a time, and keep Ctrl-V. Editors of whole blocks do not.
    edits_blocks = at_editor and view.bracketed_paste and not probe["quotes"]
    if edits_blocks and lines and _NEEDS_PASTING.search(text):
        return TypingPlan(b"\x1b[200~" + text + b"\x1b[201~" + enter, by_editor=True, is_pasted=True)
    if lines > _MOST_PACED_LINES:
        return TypingPlan(text + enter, by_kernel=probe["echo"], by_editor=True)
    is_simple = at_editor and lines == 1 and b"\t" not in text
    return TypingPlan(text + enter, 0 if is_simple else lines, by_editor=True)
