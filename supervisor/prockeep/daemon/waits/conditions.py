"""What a call can wait for in a running job: a pattern, a port, or a wait for input."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperUnreachable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.runtime.threads import off_loop
from prockeep.keeper.protocol import Message
from prockeep.model.cursors import Cursor
from prockeep.model.output import Piece
from prockeep.store.db.statements import Database
from prockeep.store.output.log import Log
from prockeep.system import backend
from prockeep.system.process import BLOCKED, InputWait
from prockeep.text.echo import Echo
from prockeep.text.patterns import compile_pattern
from prockeep.text.prompts import looks_like_prompt
from prockeep.text.watching import Watch

SETTLE_S = 0.3  # how long doubtful signs must hold
_FULL_SCREEN_SETTLE_S = 0.05
_ESCAPE_S = 1.2  # how long a program may wait to see whether Escape begins another key
_SCAN_S = 0.1  # then the caller looks at its deadline


class PatternCondition:
    def __init__(self, store: Store, regex: str, cursor: Cursor, echo: Echo) -> None:
        self.has_more = False
        self._store = store
        self._job = cursor.job
        self._watch = Watch(compile_pattern(regex), cursor, echo)

    @property
    def match(self) -> str:
        return self._watch.match

    async def is_met(self) -> bool:
        return await self._store.read(self._scan)

    def _scan(self, db: Database) -> bool:
        self.has_more = False
        return self._watch.finds_in(self._for_a_while(Log(db, self._job).pieces(self._watch.offset)))

    def _for_a_while(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        stop_at = time.monotonic() + _SCAN_S
        for piece in pieces:
            yield piece
            if time.monotonic() > stop_at:
                self.has_more = True
                return


async def listens_on(attempt: LiveAttempt, port: int) -> bool:
    tree = attempt.tree
    return port in await off_loop(lambda: backend.listening_ports(each.pid for each in tree.members()))


class Sent(NamedTuple):
    """The input that a call has typed."""

    at: Cursor
    ends_in_escape: bool


class InputCondition:
    """Tells whether a job waits for input.

    The kernel says who sleeps on the job's input. An event loop does so busy or idle, so it needs more signs.
    """

    def __init__(self, db: Database, job: int, sent: Sent | None = None) -> None:
        self.is_unknown = False
        self._db = db
        self._job = job
        self._sent_at = sent.at if sent else None
        self._follows_escape = bool(sent and sent.ends_in_escape)
        self._escape_read_at: float | None = None
        self._doubtful_since: float | None = None

    async def is_met(self, attempt: LiveAttempt, at_once: bool = False) -> bool:
        """Probe the job. `at_once` takes doubtful signs as they are, once the job has been quiet."""
        settle_s = None
        with suppress(KeeperGone, KeeperUnreachable):
            answers = attempt.output.answers_typed
            probe = await attempt.keeper.ask("probe")
            self.is_unknown = probe["wait"] == InputWait.UNKNOWN
            if probe["wait"] != InputWait.NONE and not probe["unread"]:
                await attempt.output.catch_up(sync=False, in_full=not at_once)
                if attempt.output.answers_typed == answers:  # else it only waited for the terminal's answer
                    settle_s = self._time_to_settle(attempt, probe)
        if settle_s is None:
            self._doubtful_since = None
            return False
        now = time.monotonic()
        self._doubtful_since = self._doubtful_since or (attempt.output.printed_at if at_once else now)
        return now - max(self._doubtful_since, attempt.output.printed_at) >= settle_s

    def _time_to_settle(self, attempt: LiveAttempt, probe: Message) -> float | None:
        if probe["wait"] == InputWait.BRIEFLY and self._follows_escape:
            self._escape_read_at = self._escape_read_at or time.monotonic()
            if time.monotonic() - self._escape_read_at < _ESCAPE_S:
                return None
        if probe["wait"] in BLOCKED:
            return SETTLE_S if probe["others_run"] else 0
        view = attempt.output.terminal.view() if attempt.output.terminal else None
        if probe["wait"] == InputWait.UNKNOWN:  # a set-user-id program, such as sudo, that asks for a password
            asks_password = view and view.before_cursor and probe["canonical"] and not probe["echo"]
            return _FULL_SCREEN_SETTLE_S if asks_password else None
        if view and view.alternate:
            return _FULL_SCREEN_SETTLE_S
        if self._shows_prompt() and not probe["others_run"]:
            return 0
        if view and view.bracketed_paste and looks_like_prompt(view.before_cursor) and self._has_answered():
            return _FULL_SCREEN_SETTLE_S  # IPython draws more rows below its prompt
        return SETTLE_S if probe["wait"] == InputWait.IDLE_LOOP else None

    def _has_answered(self) -> bool:
        return not self._sent_at or self._sent_at.offset < Log(self._db, self._job).tip.size

    def _shows_prompt(self) -> bool:
        """Look for a prompt on the unfinished line. One that was there before the input went in does not count."""
        log = Log(self._db, self._job)
        is_on_same_line = self._sent_at and self._sent_at.offset == log.tip.size
        reader = log.reader(self._sent_at if self._sent_at and is_on_same_line else Cursor(self._job))
        rows = (reader.row(piece) for piece in log.tip.unfinished() if len(piece.data) < 1 << 16)
        return any(row.unseen and looks_like_prompt(row.text) for row in rows)
