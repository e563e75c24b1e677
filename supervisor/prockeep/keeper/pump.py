"""Moving a child's output into the spool, and to the caller of a foreground run."""

import fcntl
import os
import re
import time
from collections import deque
from contextlib import suppress

from prockeep.keeper.last_line import LastLine
from prockeep.keeper.spool import MAX_PAYLOAD, RecordKind, SpoolWriter
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import STARS, UNNAMED, Labels, Span
from prockeep.secrets.shapes import BEGINNINGS, CONTEXT_BYTES
from prockeep.secrets.typed import TypedSecrets
from prockeep.system import backend

_USUAL_PIPE = 64 << 10
_BURST_READS, _BURST_GAP_S = 100, 0.005  # so many reads, so close together, are a burst
_GATHER_S = 0.0003
_TRICKLE_READS, _TRICKLE_GAP_S, _TRICKLE_BYTES = 20, 0.06, 2048  # and so many, so small, are a trickle
_HOLD_S = 2.0  # how long the possible start of a secret is kept from readers
_CHANCE_BYTES, _CHANCE_HOLD_S = 3, 0.1  # a prompt often ends like the first few bytes of one
_ECHO_S = 10.0  # the echo of a line comes within this time, even from the far side of ssh
_LONGEST_KEYSTROKE = 4
_TERMINAL_BUFFERS = 256 << 10  # more than any terminal holds
# All but colours, erasing and moving the cursor may be a query, as may a sequence that a read has cut short.
_MAY_BE_QUERY = re.compile(rb"\x1b(?!\[[0-9;:]*[A-HJKm])|\x05|\xc2(?![\xa0-\xbf])")

_MOST_HELD = 32 << 10  # copies of a secret such as ababab can overlap without end


class Outlet:
    """A pipe that takes one stream's exact bytes to the caller. It never blocks, and drops all once the caller goes."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.is_open = True  # to further bytes
        self._unsent = deque[memoryview]()

    @property
    def is_full(self) -> bool:
        return bool(self._unsent)

    def send(self, data: bytes) -> None:
        if self.is_open:
            self._unsent.append(memoryview(data))
            self.flush()

    def copy_from(self, pipe: int, size: int) -> int:
        """Have the kernel pass on what waits in a pipe, which saves a flood a third of its time. Return how much."""
        return (backend.copy_pipe(pipe, self.descriptor, size) or 0) if self.is_open and not self.is_full else 0

    def end(self) -> None:
        """Close the pipe once all that it has been given is sent."""
        if self.is_open:
            self.is_open = False
            self.flush()

    def flush(self) -> None:
        try:
            while self._unsent:
                written = os.write(self.descriptor, self._unsent[0])
                if rest := self._unsent.popleft()[written:]:
                    return self._unsent.appendleft(rest)
        except BlockingIOError:
            return None
        except OSError:
            self._unsent.clear()
            self.is_open = False
        if not self.is_open:
            os.close(self.descriptor)
        return None


class OutputPump:
    """Reads a child's streams, masks their secrets, and appends them to the spool.

    A stream is not read while its outlet is full, so a slow reader slows the child.
    """

    def __init__(
        self, outputs: dict[int, RecordKind], spool: SpoolWriter, read_limit: int, finder: SecretFinder | None
    ) -> None:
        self.open = dict(outputs)
        self.outlets: dict[RecordKind, Outlet] = {}
        self.last_line = LastLine()  # followed only on a terminal
        self.read_at = time.monotonic()
        self.query_end = 0  # the spool holds no query to the terminal after this position
        self._is_in_query = False
        self._spool = spool
        self.labels = Labels()
        self._maskers = {kind: Masker(finder, self.labels) for kind in outputs.values()}
        self._echo_until = 0.0
        self._chance_bytes = _CHANCE_BYTES
        self._keystroke = b""
        self._held_until: dict[RecordKind, float] = {}
        self._capacity = dict.fromkeys(outputs, _USUAL_PIPE)
        self._read_limit = read_limit
        self._pipes = [each for each in outputs if not os.isatty(each)]  # a terminal holds too little to gather
        self._burst = (0, 0)  # a descriptor, and how many small reads of it came in a row
        self._trickle = (0, 0)  # the same, at a slower pace

    @property
    def release_at(self) -> float | None:
        return min(self._held_until.values()) if self._held_until else None

    def may_read(self, descriptor: int) -> bool:
        return descriptor in self.open and not ((outlet := self.outlets.get(self.open[descriptor])) and outlet.is_full)

    def close(self, kind: RecordKind) -> None:
        """Take what a stream's pipe holds, and close it. The child's next write to it then fails."""
        for descriptor in [each for each in self.open if self.open[each] is kind]:
            self._drain(descriptor, in_full=True)
            self.open.pop(descriptor, None)
            os.close(descriptor)

    def mask_password(self, password: bytes) -> None:
        """Add a password that is about to be typed, and whose echo may come a byte at a time."""
        self._chance_bytes = 0
        self._mask_too(SecretFinder({password: UNNAMED}, finds_tokens=False))
        for line in password.splitlines():
            self.labels.add_typed(STARS, line)

    def mask_typed(self, finder: SecretFinder, values: list[bytes]) -> None:
        """Add the secrets that `finder` has found in a line that is about to be typed."""
        self._mask_too(finder)
        if not self._pipes:
            self._echo_until = time.monotonic() + _ECHO_S
            for masker in self._maskers.values():
                masker.typed = TypedSecrets({*values, *(masker.typed.values if masker.typed else ())})
            for value in values:
                self.labels.add_typed(b"*" * len(value), value)

    def _mask_too(self, finder: SecretFinder) -> None:
        for masker in self._maskers.values():
            masker.finder = SecretFinder.union(filter(None, [finder, masker.finder]))

    def expect_echo(self, typed: bytes) -> None:
        """Note a single key, so that its echo is not held back as the possible start of a secret."""
        is_key = len(typed) <= _LONGEST_KEYSTROKE and not self._pipes and self._chance_bytes
        self._keystroke = typed[-1:] if is_key else b""

    def pump(self, descriptor: int) -> int:
        """Read once, and return how many bytes came."""
        outlet, size = self.outlets.get(self.open[descriptor]), min(self._capacity[descriptor], self._read_limit)
        copied = outlet.copy_from(descriptor, size) if outlet and size > _USUAL_PIPE else 0
        try:
            data = os.read(descriptor, copied or size)
        except BlockingIOError:
            self._trickle = (descriptor, 0)
            return 0
        except OSError:  # EIO is a terminal's end of file
            data = b""
        if not data:
            del self.open[descriptor]
            if outlet:
                outlet.end()
            return 0
        if len(data) == self._capacity[descriptor] == _USUAL_PIPE:
            self._widen(descriptor, outlet)
        if outlet and not copied:
            outlet.send(data)
        kind, now = self.open[descriptor], time.monotonic()
        masker = self._maskers[kind]
        if masker.typed and now > self._echo_until:
            masker.typed = None
        self._spool.append(kind, masker.feed(data))
        if self._keystroke:
            if data.endswith(self._keystroke):  # a person who types must see each key
                self._spool.append(kind, masker.release())
            self._keystroke = b""
        if masker.holds_any:
            is_likely = masker.begun > self._chance_bytes and not masker.holds_only_prefix
            self._held_until[kind] = now + (_HOLD_S if is_likely else _CHANCE_HOLD_S)
        else:
            self._held_until.pop(kind, None)
        if descriptor in self._pipes:
            last, count = self._burst
            goes_on = now - self.read_at < _BURST_GAP_S and descriptor == last and len(data) < _USUAL_PIPE
            self._burst = (descriptor, count + 1 if goes_on else 0)
        else:
            self._follow_terminal(data)
        last, count = self._trickle
        goes_on = now - self.read_at < _TRICKLE_GAP_S and descriptor == last and len(data) < _TRICKLE_BYTES
        self._trickle, self.read_at = (descriptor, count + 1 if goes_on else 0), now
        return len(data)

    @property
    def trickling(self) -> int | None:
        """The descriptor on which a job steadily prints line after line, unless a caller gets those as they come."""
        descriptor, count = self._trickle
        return descriptor if count >= _TRICKLE_READS and descriptor in self.open and not self.outlets else None

    def let_gather(self) -> None:
        """Pause during a burst of small writes. A program that writes line after line pays for each wake-up of ours."""
        if self._burst[1] >= _BURST_READS and time.monotonic() - self.read_at < _BURST_GAP_S:
            time.sleep(_GATHER_S)

    def _follow_terminal(self, data: bytes) -> None:
        """Note the last line, and where a query may lie. One that has begun is taken to go on until a line ends."""
        self.last_line.add(data)
        begins = _MAY_BE_QUERY.search(data) is not None
        if begins or self._is_in_query:
            self.query_end, self._is_in_query = self._spool.end, begins or b"\n" not in data

    def drain(self, in_full: bool = False) -> None:
        """Take all that is written by now. Unless `in_full`, a stream whose outlet is full is left waiting."""
        for descriptor in list(self.open):
            self._drain(descriptor, in_full)

    def _drain(self, descriptor: int, in_full: bool) -> None:
        """Take one pipeful at most, so that a descendant that writes on cannot keep us here."""
        remaining = _TERMINAL_BUFFERS if os.isatty(descriptor) else _pipe_size(descriptor)
        while remaining > 0 and (in_full or self.may_read(descriptor)) and (size := self.pump(descriptor)):
            remaining -= size

    def release_held(self, due_by: float = float("inf")) -> None:
        """Spool the output that was held back in case it begins a secret."""
        for kind in [kind for kind, until in self._held_until.items() if until <= due_by]:
            del self._held_until[kind]
            if held := self._maskers[kind].release():
                self._spool.append(kind, held)
                self.read_at = time.monotonic()
                self.query_end = self._spool.end if self._is_in_query else self.query_end

    def _widen(self, descriptor: int, outlet: Outlet | None) -> None:
        """Enlarge a pipe. Only a flooding job gets a large one, since they count against a limit for the whole user."""
        self._capacity[descriptor] = MAX_PAYLOAD
        # Once it has freed a block this large, glibc reuses smaller ones. Else each copy of a read faults in anew.
        bytes(4 * MAX_PAYLOAD)
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, MAX_PAYLOAD)
                if outlet and outlet.is_open:
                    fcntl.fcntl(outlet.descriptor, fcntl.F_SETPIPE_SZ, MAX_PAYLOAD)


def _pipe_size(descriptor: int) -> int:
    return fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ) if hasattr(fcntl, "F_GETPIPE_SZ") else _USUAL_PIPE


class Masker:
    """Replaces the secrets in one stream, however reads cut them."""

    def __init__(self, finder: SecretFinder | None, labels: Labels) -> None:
        self.finder = finder
        self.typed: TypedSecrets | None = None  # set while their echo may come
        self.begun = 0  # how many bytes at the end may be the start of a secret
        self._labels = labels
        self._tail = b""  # those, and a little before them
        self._given = 0  # how much of the tail has been given out

    @property
    def holds_any(self) -> bool:
        return self._given < len(self._tail)

    @property
    def holds_only_prefix(self) -> bool:
        """Whether what is held could only become the public prefix of a token, as the word `hooks` could."""
        return self._tail[len(self._tail) - self.begun :] in BEGINNINGS

    def feed(self, data: bytes) -> bytes | memoryview:
        """Return the output that is safe by now."""
        if not self.finder:
            return data
        data = self._tail + data
        spans, safe = self.finder.spans(data, with_labels=True), self.finder.start_of_unfinished(data)
        self.begun = len(data) - safe
        if self.typed:
            safe = min(safe, self.typed.start_of_unfinished(data))
        if safe < len(data):
            cut = (span.start for span in reversed(spans) if safe - _MOST_HELD < span.start < safe < span.end)
            safe = next(cut, safe)
        result = self._replaced(data, spans, safe) if spans or self.typed else memoryview(data)[self._given : safe]
        is_done = safe == len(data) and data.endswith(b"\n") and not self.typed
        kept = safe if is_done else max(0, safe - CONTEXT_BYTES)
        self._tail, self._given = data[kept:], max(self._given, safe) - kept
        return result

    def release(self) -> bytes:
        """Give out what is held. If it does turn out to begin a secret, the rest of that is still replaced."""
        if not (self.finder and self.holds_any):
            return b""
        result = self._replaced(self._tail, self.finder.spans(self._tail), len(self._tail))
        self._given = len(self._tail)
        return result

    def _replaced(self, data: bytes, spans: list[Span], end: int) -> bytes:
        if self.typed:
            data, spans = self.typed.starred(data, spans)
        return self._labels.put_in(data, spans, self._given, end)
