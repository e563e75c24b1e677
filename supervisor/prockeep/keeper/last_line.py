"""The end of a terminal's output. Where system calls do not show, it tells when a program is back at its prompt."""

import re
import time

_KEPT_BYTES = 1024
_INVISIBLE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b]*|[ -/]*[0-~]?)|[\x00-\x1f\x7f]")


class LastLine:
    """Remembers the unfinished line, when it began, and when it last grew."""

    def __init__(self) -> None:
        self.began_at = self.grew_at = time.monotonic()
        self._bytes = b""

    def add(self, data: bytes) -> None:
        _, newline, rest = data.rpartition(b"\n")
        self.grew_at = time.monotonic()
        if newline:
            self.began_at, self._bytes = self.grew_at, b""
        self._bytes = (self._bytes + rest[-_KEPT_BYTES:])[-_KEPT_BYTES:]

    @property
    def has_text(self) -> bool:
        return bool(_INVISIBLE.sub(b"", self._bytes))
