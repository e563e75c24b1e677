"""Sessions with real programs, which are recorded once and then replayed without any process.

`.venv/bin/python -m tests.support.transcripts` records them again, into tests/terminal/transcripts.
"""

import json
import os
import pty
import select
import signal
import tempfile
import termios
import time
from typing import NamedTuple

from prockeep.terminal.factory import new_emulator
from prockeep.terminal.typing_plans import plan_typing
from tests.support.commands import PYTHON, ROOT, need

FOLDER = ROOT / "tests" / "terminal" / "transcripts"
ROWS, COLS = 24, 60
PAUSE_S = 0.4  # a step's command sleeps this long, where it is to be seen at work
_QUIET_S = 1.0
_LONG = "word " * 20  # it wraps


class Session(NamedTuple):
    command: list[str]
    prompt: str
    steps: list[tuple[str, str]]  # what is typed, and the program's own answer
    has_editor: bool = True


_IN_A_SHELL = [
    ("echo hi", "hi\n"),
    ("echo echo hi", "echo hi\n"),
    (f"echo {_LONG}| wc -w", "20\n"),
    ("true", ""),
    (f"echo working; sleep {PAUSE_S}; echo done", "working\ndone\n"),
]
SESSIONS = {
    "bash": Session(["bash", "--norc"], "$ ", _IN_A_SHELL),
    "zsh": Session(["zsh", "-f", "+o", "promptsp"], "$ ", _IN_A_SHELL),
    "fish": Session(
        ["fish", "-C", "function fish_prompt; echo -n '$ '; end; function fish_title; end; set fish_greeting"],
        "$ ",
        _IN_A_SHELL,
    ),
    "dash": Session(["dash"], "$ ", _IN_A_SHELL, has_editor=False),
    "python": Session(
        [PYTHON, "-q"],
        ">>> ",
        [
            ("1", "1\n"),
            (f"len('{_LONG}')", "100\n"),
            (f"import time; time.sleep({PAUSE_S}); print('>>> no')", ">>> no\n"),
        ],
    ),
    "node": Session(
        ["node", "-e", "require('repl').start({preview: false})"],
        "> ",
        [
            ("6 * 7", "42\n"),
            (f"'{_LONG}'.length", "100\n"),
            (f"void child_process.execSync('sleep {PAUSE_S}')", "undefined\n"),
        ],
    ),
    "gdb": Session(["gdb", "-q", "-nx"], "(gdb) ", [("print 6 * 7", "$1 = 42\n"), ("echo print 1\\n", "print 1\n")]),
}


def load(name):
    """Give what a program printed at its start and after each step: for each read its time, text and the modes."""
    return json.loads((FOLDER / f"{name}.json").read_text())


def probe_of(modes):
    return modes | {"wait": "blocked", "unread": 0}


def _modes(terminal):
    _, _, _, local, _, _, keys = termios.tcgetattr(terminal)
    is_canonical = bool(local & termios.ICANON)
    quotes = bool(local & termios.IEXTEN) and not is_canonical and keys[termios.VLNEXT] == b"\0"
    return {"echo": bool(local & termios.ECHO), "canonical": is_canonical, "quotes": quotes}


def _until_quiet(terminal, emulator):
    reads, began = [], time.monotonic()
    while select.select([terminal], [], [], _QUIET_S)[0]:
        data, at = os.read(terminal, 1 << 16), round(time.monotonic() - began, 3)
        os.write(terminal, emulator.feed(data))
        select.select([terminal], [], [], 0.02)  # for the modes to settle
        reads.append({"at": at, "text": data.decode(), "modes": _modes(terminal)})
    return reads


def _record(session, home):
    os.makedirs(f"{home}/.local/share/fish/generated_completions")  # or fish would set about making them
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(home)
        termios.tcsetwinsize(0, (ROWS, COLS))
        variables = {"PATH": os.defpath + ":/usr/local/bin", "HOME": home, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        os.execvpe(need(session.command[0]), session.command, variables | {"PS1": "$ ", "PYTHON_BASIC_REPL": "1"})
    emulator = new_emulator(ROWS, COLS)
    recorded = [_until_quiet(terminal, emulator)]
    for text, _ in session.steps:
        probe = probe_of(recorded[-1][-1]["modes"])
        os.write(terminal, plan_typing(text.encode(), True, probe, emulator.view(), session.has_editor).data)
        recorded.append(_until_quiet(terminal, emulator))
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    return recorded


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, session in SESSIONS.items():
        with tempfile.TemporaryDirectory() as home:
            steps = (",\n ".join(map(json.dumps, reads)) for reads in _record(session, home))
        (FOLDER / f"{name}.json").write_text("[\n" + ",\n".join(f"[{step}]" for step in steps) + "\n]\n")
