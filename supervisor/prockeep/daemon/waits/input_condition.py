"""Telling whether a running job waits for input."""

import asyncio
import time
from contextlib import suppress

from prockeep.daemon.jobs.attempt import LiveAttempt
from prockeep.daemon.keepers.connection import KeeperGone
from prockeep.daemon.keepers.handle import KeeperUnreachable
from prockeep.keeper.protocol import Message
from prockeep.model.cursors import Cursor
from prockeep.store.db.statements import Database
from prockeep.store.output.log import Log
from prockeep.system.process import BLOCKED, InputWait
from prockeep.terminal.asking import SETTLE_S, Signs, quiet_needed, quiet_needed_unseen
from prockeep.terminal.emulator import View
from prockeep.terminal.prompts import looks_like_prompt
from prockeep.terminal.typed_inputs import Sent

_ESCAPE_S = 1.2  # how long a program may wait to see whether Escape begins another key
_LATE_PROMPT_S = 3.0  # the quiet that counts as a wait, while a prompt is still likely to come
_CPU_LOOK_S = 0.2  # between two readings of the CPU time
_LONGEST_PROMPT_BYTES = 64 << 10


class InputCondition:
    """Tells whether a job waits for input.

    The kernel shows which processes sleep on the job's input. An event loop sleeps there whether it is busy or idle, so
    for one of those the output must also look like a prompt.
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
        if not self.is_unknown:
            return None
        has_prompted = attempt.has_prompted or (attempt.output.terminal and attempt.output.terminal.has_editor)
        return _LATE_PROMPT_S if has_prompted or not self._sent else SETTLE_S

    def _note_work(self, probe: Message) -> None:
        """Where the system does not show a wait, take a change in the job's CPU time as a sign of work."""
        before = self._cpu_s
        self._cpu_s = probe.get("cpu_s") if self.is_unknown else None
        if self.is_unknown and before is not None and self._cpu_s != before:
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
        rows = (reader.row(piece) for piece in log.tip.unfinished() if len(piece.data) < _LONGEST_PROMPT_BYTES)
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


async def waits_for_input(db: Database, job: int, attempt: LiveAttempt, time_limit: float) -> bool | None:
    """Look once whether a job waits for input. None if the system cannot tell, or the keeper is too slow to answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(time_limit):
            condition = InputCondition(db, job)
            if await condition.is_met(attempt, at_once=True):
                return True
            return None if condition.is_unknown else False
    return None
