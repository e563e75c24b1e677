"""Why a job on pipes may seem to hang: it has opened an editor, waits for input, or buffers its output."""

import re
import time

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.daemon.waits.input_condition import waits_for_input
from prockeep.model import requests
from prockeep.model.output import Stream
from prockeep.model.record import Record
from prockeep.store.db.statements import Database
from prockeep.store.jobs import journal
from prockeep.store.output.log import Log
from prockeep.store.output.sources import Filter
from prockeep.system import backend
from prockeep.system.process import ProcessInfo

LOOK_EVERY_S = 0.5

_EDITOR = re.compile(r"(n?vim?|view|vimdiff|nano|pico|emacs(client)?|micro|hx|kak|joe|mcedit|editor)([.-].*)?")
_BATCH_FLAG = re.compile(r"--?batch|--script|--headless|--embed|--(fg-)?daemon|-[eE]?s")
_STDIO_BLOCK = 4096
_MOST_COUNTED_BYTES = 1 << 20
_PROBE_LIMIT_S = 0.5  # its keeper may be frozen

_BUFFERING = "its output may be stuck in a buffer, since many programs use buffering on a pipe: start it with `pty`"
_WANTS_INPUT = "it waits for input: `send` some"


def editor_advice(name: str) -> str:
    return (
        f"an editor ({name}) is waiting, with no terminal: `stop` the job, then pass the text in a flag such as -m,"
        " set GIT_EDITOR=true or EDITOR=true, or start it with `pty`"
    )


class EditorWatch:
    """Notices an editor that waits for a person.

    It must be asleep at two looks and use no CPU between them, which rules out an editor that runs a script.
    """

    def __init__(self) -> None:
        self.name: str | None = None
        self._asleep: set[tuple[int, float]] = set()
        self._looked_at = time.monotonic()

    @property
    def until_next_look(self) -> float:
        return self._looked_at + LOOK_EVERY_S - time.monotonic()

    async def has_found(self, attempt: LiveAttempt) -> bool:
        if self.until_next_look <= 0:
            editors = await sleeping_editors(attempt)
            self.name = next((_program(each) for each in editors if (each.pid, each.cpu_s) in self._asleep), None)
            self._asleep, self._looked_at = {(each.pid, each.cpu_s) for each in editors}, time.monotonic()
        return self.name is not None


def _program(process: ProcessInfo) -> str:
    return process.name.partition(".")[0]  # Debian has vim.basic


async def sleeping_editors(attempt: LiveAttempt) -> list[ProcessInfo]:
    """List the job's interactive editors that are asleep and run no command."""
    tree = attempt.tree

    def look() -> list[ProcessInfo]:
        members = tree.members()
        busy = {each.parent for each in members if not _EDITOR.fullmatch(each.name)}  # it runs a command
        editors = (each for each in members if _EDITOR.fullmatch(each.name) and each.state == "S")
        return [each for each in editors if each.pid not in busy and _is_interactive(backend.command_line(each.pid))]

    return await off_loop(look)


def _is_interactive(command: list[str]) -> bool:
    return not any(map(_BATCH_FLAG.fullmatch, command[1:]))


async def explain(
    db: Database, record: Record, attempt: LiveAttempt, request: requests.Waiting, has_typed: bool
) -> str | None:
    """Say why a wait on a running job has reached its deadline, if a cause can be seen."""
    if editors := await sleeping_editors(attempt):
        return editor_advice(_program(editors[0]))
    if (request.until or has_typed) and _may_be_buffered(db, record):
        return _BUFFERING
    if not has_typed and await waits_for_input(db, record.id, attempt, _PROBE_LIMIT_S):
        return _WANTS_INPUT
    return None


def _may_be_buffered(db: Database, record: Record) -> bool:
    """Tell whether the attempt's stdout has been silent, or has come only in whole blocks of a buffer."""
    log, start = Log.of(db, record.id), journal.start_of_attempt(db, record.id, record.attempt)
    if log.tip.size - start > _MOST_COUNTED_BYTES:
        return False
    return sum(len(piece.data) for piece in log.pieces(start, None, Filter(Stream.STDOUT))) % _STDIO_BLOCK == 0
