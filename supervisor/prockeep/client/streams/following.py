"""Reading all of one job's output, and more as it comes."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

from prockeep.client.session import Session
from prockeep.model import requests
from prockeep.model.callbacks import OnGap
from prockeep.model.jobs import Job, number_of
from prockeep.model.output import Form, Stream, joined, runs
from prockeep.model.transfers import Changed, OutputBatch
from prockeep.secrets.labels import Labels

_STARTING_POINTS = ("tail", "from_line", "cursor")


def warn_of_gap(job: str, size: int) -> None:
    warnings.warn(f"{size:,} bytes of the output of {job} are no longer stored", stacklevel=2)


class Follower:
    """Reads one job's output in batches, each from where the last one ended."""

    def __init__(self, session: Session, arguments: dict[str, Any], on_gap: OnGap = warn_of_gap) -> None:
        self.session = session
        self.job: Job | None = None
        self.is_over = False
        self._request = request = requests.Output(arguments)
        self._start = request.offset or 0
        self._on_gap = on_gap
        self._token: str | None = None
        self._ahead = dict.fromkeys(Stream, 0)  # raw bytes of unfinished lines that were given out
        if request.tail is not None and (request.from_line or request.cursor):
            request.max_lines = request.tail  # from a starting point, `tail` counts lines forward
            self.is_over = request.tail == 0

    def batches(self, follow: bool = False, for_s: float | None = None) -> Iterator[OutputBatch]:
        """Yield the output. Without `follow`, stop at the present: a flood would never let a reader catch up."""
        last_line, stop_at = None, time.time() + for_s if for_s else None
        while not self.is_over:
            follow = follow and (stop_at is None or time.time() < stop_at)
            batch = self._next_batch()
            yield batch
            last_line = batch.job.lines if last_line is None else last_line
            if batch.more and (follow or not batch.pieces or batch.pieces[-1].line <= last_line + 1):
                continue
            if not follow or self.is_over:
                return
            self._await_change(stop_at)

    def raw(self, follow: bool = False, for_s: float | None = None) -> Iterator[tuple[Stream, bytes]]:
        for batch in self.batches(follow, for_s):
            yield from self.new_bytes(batch)

    def new_bytes(self, batch: OutputBatch) -> Iterator[tuple[Stream, bytes]]:
        """Yield the bytes of a batch that were not given out before: an unfinished line comes in each batch."""
        if batch.dropped_bytes:
            self._ahead = dict.fromkeys(Stream, 0)
        labels = Labels.from_message(batch.labels)
        for piece in map(joined, runs(batch.pieces)):
            ahead, size = max(self._ahead[piece.stream], self._start - piece.offset), len(piece.data)
            self._ahead[piece.stream] = max(ahead, size) if piece.form is Form.UNFINISHED else max(0, ahead - size)
            if data := piece.data[ahead:]:
                yield piece.stream, labels.restored(data)

    def clean(self, follow: bool = False) -> Iterator[str]:
        from prockeep.model.cursors import Cursor
        from prockeep.text.reading import Joiner, Reader

        reader, joiner = None, Joiner()
        for batch in self.batches(follow):
            if reader is None:
                cursor = Cursor.parse(batch.cursor, number_of(batch.job))
                reader = Reader(cursor, one_stream=self._request.stream is not None)
            reader.final_offset, parts = batch.final_offset, []
            for row in map(reader.row, map(joined, runs(batch.pieces))):
                stream = row.piece.stream
                is_redrawn = row.text and joiner.open_stream == stream and reader.shown[stream].chars and not row.start
                if is_redrawn and row.piece.form is Form.UNFINISHED and not batch.is_last:
                    continue  # a progress bar comes again once, when its line ends
                parts.append(joiner.add(stream, "\n" + row.text if is_redrawn else row.unseen))
                reader.advance(row)
            if text := "".join(parts):
                yield text

    def _next_batch(self) -> OutputBatch:
        request = self._request
        batch = self.session.call(request, OutputBatch, is_continuing=self.job is not None)
        for name in _STARTING_POINTS:
            setattr(request, name, None)
        self.job, request.job, request.offset = batch.job, batch.job.id, batch.end
        is_past = request.until_time is not None and request.until_time.timestamp() < time.time()
        self.is_over = not batch.more and (batch.is_last or batch.stale or is_past or bool(self.session.db))
        if request.max_lines:
            request.max_lines -= sum(piece.lines_ended for piece in batch.pieces)
            self.is_over |= not request.max_lines
        if batch.dropped_bytes:
            self._on_gap(batch.job.id, batch.dropped_bytes)
        return batch

    def _await_change(self, stop_at: float | None) -> None:
        until = self._request.until_time.timestamp() if self._request.until_time else stop_at
        max_wait = max(0.0, until - time.time()) if until else None
        changes = requests.Changes({"job": self._request.job, "after": self._token, "max_wait": max_wait})
        self._token = self.session.call(changes, Changed, is_continuing=True).token
