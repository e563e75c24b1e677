"""The spool: a keeper's bounded, append-only record of output, in segment files named by their position."""

import os
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32  # ten times as fast as zlib's, which would slow down a job that floods

VERSION = 2
HEADER = struct.Struct("<3sBdI")  # opening, kind, time, length
CHECKSUM = struct.Struct("<I")  # from version 2, after the header: the CRC-32 of the header and the payload
OPENINGS = {1: b"pk\x01", 2: b"PK\x02"}  # no one changed byte turns one into the other
MAX_PAYLOAD = 1 << 20
SEGMENT_PREFIX = "spool."

_MAX_SEGMENT = 8 << 20
_IDLE_SEGMENT = 16 << 10  # a drained segment above this is deleted; a smaller one is cheaper to go on with
_ROOM_TO_RESUME = 2 << 20  # less than this may be the supervisor's reserve for recording outcomes


class RecordKind(IntEnum):
    STDOUT = 1
    STDERR = 2
    RESIZE = 3  # JSON: rows, columns
    RECEIPT = 4  # JSON: the id and result of a request that was carried out


OUTPUT_KINDS = (RecordKind.STDOUT, RecordKind.STDERR)


class Mark(NamedTuple):
    """A position in the spool, with the bytes and newlines of output before it."""

    position: int = 0
    size: int = 0
    newlines: int = 0

    def after(self, record: "SpoolRecord") -> "Mark":
        output = record.payload if record.kind in OUTPUT_KINDS else b""
        return Mark(record.end, self.size + len(output), self.newlines + output.count(b"\n"))


class SpoolRecord(NamedTuple):
    kind: int
    time: float
    payload: bytes
    end: int  # the position after it


class TornSpool(Exception):
    """The bytes at a position are no record."""


def records(path: str, start: int, position: int, end: int) -> Iterator[SpoolRecord]:
    """Yield the records from `position` up to `end`, of the segment file that begins at `start`."""
    with open(path, "rb") as segment:
        segment.seek(position - start)
        while position < end and (header := segment.read(HEADER.size)):
            if len(header) < HEADER.size:
                raise TornSpool
            opening, kind, moment, length = HEADER.unpack(header)
            if opening not in OPENINGS.values() or length > MAX_PAYLOAD or not 0 <= moment < 1e11:
                raise TornSpool
            checksum = segment.read(CHECKSUM.size) if opening != OPENINGS[1] else b""
            payload = segment.read(length)
            if len(payload) < length or (opening != OPENINGS[1] and checksum != _checksum(header, payload)):
                raise TornSpool
            position += HEADER.size + len(checksum) + length
            yield SpoolRecord(kind, moment, payload, position)


def _checksum(header: bytes, payload: bytes | memoryview) -> bytes:
    return CHECKSUM.pack(crc32(payload, crc32(header)))


def framing(kind: int, payload: bytes | memoryview) -> bytes:
    """Return the bytes that go before a record's payload."""
    header = HEADER.pack(OPENINGS[VERSION], kind, time.time(), len(payload))
    return header + _checksum(header, payload)


def overwrite(segment: int, end: int, record: SpoolRecord, payload: bytes) -> None:
    """Give the record that ends at this offset of a segment file another payload of the same length, in one write."""
    header = HEADER.pack(OPENINGS[VERSION], record.kind, record.time, len(payload))
    frame = header + _checksum(header, record.payload)
    start = end - len(payload)
    if start >= len(frame) and os.pread(segment, len(frame), start - len(frame)) == frame:  # version 1 has no checksum
        payload, start = _checksum(header, payload) + payload, start - CHECKSUM.size
    os.pwrite(segment, payload, start)


def segment_starts(folder: str) -> list[int]:
    suffixes = (name.removeprefix(SEGMENT_PREFIX) for name in os.listdir(folder))
    return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())


def segment_path(folder: str, start: int) -> str:
    return f"{folder}/{SEGMENT_PREFIX}{start}"


class SpoolWriter:
    """Appends records, and deletes the segments that are stored or over the limit.

    It writes in the current directory: by name, the attempt's folder might by now be another home's. `save_floor` is
    called before any segment goes, so that a reader can always size the gap. `mend_folder` is called when a segment or
    the folder has been deleted.
    """

    def __init__(self, limit: int, save_floor: Callable[[], object], mend_folder: Callable[[], object]) -> None:
        self.end = 0
        self.floor = Mark()
        self._limit = limit
        self._segment_size = min(_MAX_SEGMENT, max(4096, limit // 16))
        self._save_floor = save_floor
        self._mend_folder = mend_folder
        self._starts: deque[int] = deque()
        self._current: int | None = None
        self._disk_was_full = False

    @property
    def backlog(self) -> int:
        return self.end - self.floor.position

    def append(self, kind: RecordKind, payload: bytes | memoryview) -> None:
        """Add a record. On a full disk the oldest segments go, and if that frees nothing, the record becomes a gap."""
        while len(payload) > MAX_PAYLOAD:
            self.append(kind, payload[:MAX_PAYLOAD])
            payload = payload[MAX_PAYLOAD:]
        if not payload:
            return
        frame = framing(kind, payload)
        while not self._write(frame, payload):
            frees_room = bool(self._starts) and self.end > self._starts[0]
            if self._starts:
                self._drop_oldest()
            if not frees_room:
                self.floor = self.floor.after(
                    SpoolRecord(kind, 0, bytes(payload), self.end + len(frame) + len(payload))
                )
                self.end = self.floor.position
                self._disk_was_full = True
                self._save_floor()
                return

    def trim(self) -> None:
        """Keep to the limit while nobody drains the spool."""
        while self.backlog > self._limit and len(self._starts) > 1:
            self._drop_oldest()

    def release(self, stored: Mark) -> None:
        """Delete what the supervisor has committed."""
        if stored.position > self.floor.position:
            self.floor = stored
        while len(self._starts) > 1 and self._starts[1] <= self.floor.position:
            self._delete_oldest()
        if self._starts and not self.backlog and self.end - self._starts[0] > _IDLE_SEGMENT:
            self._delete_oldest()

    def mend(self) -> None:
        """Write the current segment again if it has been deleted. Its descriptor still has the bytes."""
        if self._current is None or os.fstat(self._current).st_nlink:
            return
        with suppress(OSError):
            start = self._starts[-1]
            segment = self._open(start)
            os.write(segment, os.pread(self._current, self.end - start, 0))
            os.close(self._current)
            self._current = segment

    def _write(self, frame: bytes, payload: bytes | memoryview) -> bool:
        size = len(frame) + len(payload)
        try:
            if self._current is None or self.end - self._starts[-1] >= self._segment_size:
                self._begin_segment()
            assert self._current is not None
            offset = self.end - self._starts[-1]  # not the file's end, which someone may have cut off
            if os.pwritev(self._current, (frame, payload), offset) < size:
                os.ftruncate(self._current, offset)
                return False
        except OSError:
            return False
        self.end += size
        return True

    def _begin_segment(self) -> None:
        if self._disk_was_full:
            disk = os.statvfs(".")
            if disk.f_bavail * disk.f_frsize < _ROOM_TO_RESUME:
                raise OSError("the disk is still full")
            self._disk_was_full = False
        self.mend()
        segment = self._open(self.end)
        self._close_current()
        self._current = segment
        self._starts.append(self.end)

    def _open(self, start: int) -> int:
        path, flags = segment_path(".", start), os.O_RDWR | os.O_CREAT
        try:
            return os.open(path, flags, 0o600)
        except FileNotFoundError:
            self._mend_folder()
            return os.open(path, flags, 0o600)

    def _drop_oldest(self) -> None:
        """Turn the oldest segment into a gap. Newlines are counted only here, to keep that cost off the usual path."""
        start = self._starts[0]
        end = self._starts[1] if len(self._starts) > 1 else self.end
        with suppress(OSError, TornSpool):
            for record in records(segment_path(".", start), start, self.floor.position, end):
                self.floor = self.floor.after(record)
        self.floor = self.floor._replace(position=end)
        self._delete_oldest()

    def _delete_oldest(self) -> None:
        self._save_floor()
        with suppress(OSError):
            os.unlink(segment_path(".", self._starts.popleft()))
        if not self._starts:
            self._close_current()

    def _close_current(self) -> None:
        if self._current is not None:
            os.close(self._current)
            self._current = None
