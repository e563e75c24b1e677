"""The whole output of a run as two strings, which two of the tools return."""

from typing import Any


class WholeOutput:
    """Collects the exact bytes of a run's last attempt."""

    def __init__(self) -> None:
        self._streams = {"stdout": bytearray(), "stderr": bytearray()}

    @property
    def callbacks(self) -> dict[str, Any]:
        """The arguments for `Client.run`."""
        return {"on_attempt": self._clear, "on_output": lambda stream, data: self._streams[stream].extend(data)}

    def text(self, stream: str) -> str:
        return self._streams[stream].decode(errors="replace")

    def _clear(self, _attempt: int) -> None:
        for data in self._streams.values():
            data.clear()
