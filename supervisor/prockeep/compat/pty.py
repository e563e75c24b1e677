"""The PTY server's client."""

import json
import os
from typing import Any

from prockeep.home import connect_to
from prockeep.text.clean import ESCAPE

__all__ = ["PTYClient", "strip_ansi"]

_EXTRA_PATIENCE_S = 30.0


def strip_ansi(text: str) -> str:
    """Return the text without its escape sequences."""
    return ESCAPE.sub(b"", text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


class PTYClient:
    """Each method returns the server's reply: `{"output", "alive"}`, or `{"error"}`."""

    def __init__(self, sock_path: str | os.PathLike[str]) -> None:
        self.sock_path = os.fspath(sock_path)

    def run(self, input: str, settle: float = 0.3, timeout: float = 5) -> dict[str, Any]:
        return self._ask({"cmd": "run", "input": input, "settle": settle, "timeout": timeout})

    def drain(self, settle: float = 0.3, timeout: float = 5) -> dict[str, Any]:
        return self._ask({"cmd": "drain", "settle": settle, "timeout": timeout})

    def quit(self) -> dict[str, Any]:
        return self._ask({"cmd": "quit"})

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        with connect_to(self.sock_path, request.get("timeout", 0) + _EXTRA_PATIENCE_S) as connection:
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as lines:
                reply: dict[str, Any] = json.loads(lines.readline())
        return reply
