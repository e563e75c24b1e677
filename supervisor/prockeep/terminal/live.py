"""The emulator of a live terminal job, fed from its spool."""

import threading
import time

from prockeep.terminal.emulator import Emulator, Snapshot, View

_SNAPSHOT_EVERY_BYTES = 1 << 20
_SNAPSHOT_EVERY_S = 0.25  # of emulating, which a rebuild would have to repeat
_PASTE_ON = b"\x1b[?2004h"
_MAX_ANSWER_BYTES = 4096  # a file of queries, printed by mistake, must not flood the input


class LiveTerminal:
    """Feeds each spool record to the emulator once, by its position: a batch that fails to commit is read again."""

    def __init__(self, emulator: Emulator, is_whole: bool = True) -> None:
        self.position = 0
        self.is_whole = is_whole  # or else it began blank, since the earlier output is damaged
        self.has_editor = False  # a line editor has been seen on it
        self.prompts = 0  # how often bracketed paste was turned on, as a line editor does for each prompt
        self._emulator = emulator
        self._lock = threading.Lock()
        self._view: View | None = None  # kept until the screen changes
        self._answers: list[tuple[int, bytes]] = []
        self._unsaved_bytes = 0
        self._unsaved_s = 0.0
        self._is_resized = False  # the log does not record sizes

    def feed(self, position: int, data: bytes) -> None:
        if position > self.position:
            began = time.thread_time()
            with self._lock:
                answer, self._view = self._emulator.feed(data), None
            self.position = position
            self.prompts += data.count(_PASTE_ON)
            self._unsaved_bytes += len(data)
            self._unsaved_s += time.thread_time() - began
            if 0 < len(answer) <= _MAX_ANSWER_BYTES:
                self._answers.append((position, answer))

    def resize(self, position: int, rows: int, cols: int) -> None:
        if position > self.position:
            with self._lock:
                self._emulator.resize(rows, cols)
                self._view = None
            self.position, self._is_resized = position, True

    def take_answers(self) -> list[tuple[int, bytes]]:
        answers, self._answers = self._answers, []
        return answers

    def snapshot_if_due(self, position: int, is_last: bool = False) -> Snapshot | None:
        """Take a snapshot if a rebuild would have much to replay, or after a resize.

        The last one is always taken, since it keeps an ended job's screen when retention takes the output before it.
        """
        is_far = self._unsaved_bytes >= _SNAPSHOT_EVERY_BYTES or self._unsaved_s >= _SNAPSHOT_EVERY_S
        if self.position > position or not (is_far or self._is_resized or is_last):
            return None
        with self._lock:
            return self._emulator.snapshot()

    def note_saved(self) -> None:
        self._unsaved_bytes, self._unsaved_s, self._is_resized = 0, 0.0, False

    def view(self) -> View:
        with self._lock:
            self._view = self._view or self._emulator.view()
            return self._view

    def close(self) -> None:
        with self._lock:
            self._emulator.close()
