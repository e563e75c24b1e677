"""What a call can wait for in a running job: a pattern in its output, or a wait for input."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import suppress

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.jobs.typed_inputs import Sent, TypedInputs
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperUnreachable
from prockeep.daemon.runtime.database import Store
from prockeep.daemon.waits.echoes import echo_for_matching
from prockeep.keeper.protocol import Message
from prockeep.model.cursors import Cursor
from prockeep.model.output import Piece
from prockeep.store.db.statements import Database
from prockeep.store.output.log import Log
from prockeep.system.process import BLOCKED, InputWait
from prockeep.terminal.asking import SETTLE_S, Signs, quiet_needed, quiet_needed_unseen
from prockeep.terminal.emulator import View
from prockeep.text.patterns import compile_pattern
from prockeep.text.prompts import looks_like_prompt
from prockeep.text.watching import Watch

_ESCAPE_S = 1.2  # how long a program may wait to see whether Escape begins another key
_LATE_PROMPT_S = 3.0
_CPU_LOOK_S = 0.2
_SCAN_S = 0.1  # then the caller looks at its deadline
_UNSURE_S = 0.25  # an editor has drawn a line that was waiting for it by then


class PatternCondition:
    """Tells whether a job's output after a cursor matches a regex. Echo does not count."""

    def __init__(self, store: Store, regex: str, cursor: Cursor, inputs: TypedInputs | None) -> None:
        self.has_more = False
        self._store = store
        self._pattern = compile_pattern(regex)
        self._cursor = cursor
        self._inputs = inputs
        self._watch: Watch | None = None  # made by the first scan, since it may have to read earlier output
        self._unsure: tuple[int, float] | None = None  # where a match waits to be confirmed, and until when

    @property
    def match(self) -> str:
        return self._watch.match if self._watch else ""

    @property
    def look_again_in(self) -> float:
        return max(0.0, self._unsure[1] - time.monotonic()) if self._unsure else math.inf

    async def is_met(self, at_once: bool = False) -> bool:
        """Scan the new output. Unless `at_once`, a match at a prompt that typed lines are due at has to last."""
        is_found = await self._store.read(self._scan)
        if not (is_found and self._watch and self._watch.is_unsure and not at_once):
            self._unsure = None
            return is_found
        if not self._unsure or self._unsure[0] != self._watch.offset:
            self._unsure = self._watch.offset, time.monotonic() + _UNSURE_S
        return not self.look_again_in

    def _scan(self, db: Database) -> bool:
        self.has_more, log = False, Log.of(db, self._cursor.job)
        if not self._watch:
            self._watch = Watch(self._pattern, self._cursor, echo_for_matching(self._inputs, log, self._cursor))
        return self._watch.finds_in(self._one_time_slice(log.pieces(self._watch.offset)))

    def _one_time_slice(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        stop_at = time.monotonic() + _SCAN_S
        for piece in pieces:
            yield piece
            if time.monotonic() > stop_at:
                self.has_more = True
                return


class InputCondition:
    """Tells whether a job waits for input.

    The kernel says who sleeps on the job's input. An event loop does so busy or idle, so it needs more signs.
    """

    def __init__(self, db: Database, job: int, sent: Sent | None = None) -> None:
        self.is_unknown = False
        self.busy_at = 0.0  # when the job was last seen at work, where only its CPU time shows that
        self._cpu_s: float | None = None
        self._db = db
        self._job = job
        self._sent = sent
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
            self._note_work(probe)
            if probe["wait"] != InputWait.NONE and not probe["unread"]:
                await attempt.output.catch_up(sync=False, in_full=not at_once)
                if attempt.output.answers_typed == answers:  # else it only waited for the terminal's answer
                    settle_s = self._time_to_settle(attempt, probe)
            if at_once and self.is_unknown and settle_s is not None:  # one look does not show whether it computes
                await asyncio.sleep(_CPU_LOOK_S)
                self._note_work(await attempt.keeper.ask("probe"))
        if settle_s is None:
            self._doubtful_since = None
            return False
        now = time.monotonic()
        self._doubtful_since = self._doubtful_since or (attempt.output.printed_at if at_once else now)
        is_met = now - max(self._doubtful_since, self.busy_at, attempt.output.printed_at) >= settle_s
        attempt.inputs.is_answered |= is_met
        if is_met:
            attempt.last_asking = probe["wait"], attempt.output.stored_size
        return is_met

    def quiet_instead(self, attempt: LiveAttempt) -> float | None:
        """Return how much quiet stands in for a wait that cannot be seen.

        It is long where a prompt is likely to come: from a program that is starting, or that has shown one before.
        """
        has_prompted = attempt.has_prompted or (attempt.output.terminal and attempt.output.terminal.has_editor)
        return (_LATE_PROMPT_S if has_prompted or not self._sent else SETTLE_S) if self.is_unknown else None

    def _note_work(self, probe: Message) -> None:
        before, self._cpu_s = self._cpu_s, probe.get("cpu_s") if self.is_unknown else None
        if before is not None and self._cpu_s != before and self.is_unknown:
            self.busy_at = time.monotonic()

    def _time_to_settle(self, attempt: LiveAttempt, probe: Message) -> float | None:
        """Return how long the job must stay quiet to count as waiting. None if it does not seem to wait."""
        if probe["wait"] in (InputWait.BRIEFLY, InputWait.UNKNOWN) and self._follows_escape:
            self._escape_read_at = self._escape_read_at or time.monotonic()
            if time.monotonic() - self._escape_read_at < _ESCAPE_S:
                return None
        if probe["wait"] in BLOCKED:
            return SETTLE_S if probe["others_run"] else 0
        view = attempt.output.terminal.view() if attempt.output.terminal else None
        if probe["wait"] == InputWait.UNKNOWN:  # on macOS, or of a set-user-id program such as sudo
            return quiet_needed_unseen(self._signs(attempt, probe, view), probe["echo"])
        is_at_work = probe["others_run"] and not (view and (view.alternate or view.bracketed_paste))
        needed = None if is_at_work else quiet_needed(self._signs(attempt, probe, view))
        return SETTLE_S if needed is None and probe["wait"] == InputWait.IDLE_LOOP else needed

    def _signs(self, attempt: LiveAttempt, probe: Message, view: View | None) -> Signs:
        """Gather what the job has shown since the last input. A prompt that was there before it does not count."""
        log = Log.of(self._db, self._job)
        sent = self._sent or attempt.inputs.last_sent
        terminal = attempt.output.terminal
        is_on_same_line = sent and sent.at.offset == log.tip.size and (self._sent or sent.ends_in_enter)
        reader = log.reader(sent.at if sent and is_on_same_line else Cursor(self._job))
        rows = (reader.row(piece) for piece in log.tip.unfinished() if len(piece.data) < 1 << 16)
        lines = [row.text for row in rows if row.unseen]
        new_line = max(lines, key=looks_like_prompt, default="")  # on pipes, each stream has one
        signs = Signs(view, not probe["canonical"], probe["quotes"], new_line, log.tip.stdout[-16:])
        if not (sent and terminal):
            return signs
        return signs._replace(
            is_entered=sent.ends_in_enter,
            has_printed=log.tip.size + len(log.tip.stdout) > sent.offset,
            has_new_prompt=terminal.prompts > sent.prompts,
            old_prompt=sent.prompt,
            has_lines_in_flight=sent.has_lines_in_flight,
        )
