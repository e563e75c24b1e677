"""Telling an MCP server's callers apart, so that each agent has a reader of its own."""

import os
from typing import Any

from prockeep.client import agents
from prockeep.model.notices import READER_VARIABLE


class Callers:
    """Finds the agent and the reader of each request."""

    def __init__(self, reader: str | None, is_brief: bool, is_http: bool) -> None:
        self._named = reader or os.environ.get(READER_VARIABLE) or None
        self._is_brief = is_brief
        self._http_clients = agents.HttpClients() if is_http else None
        self._on_stdio = {} if is_http else self._identity(agents.stdio_client(), agents.session_reader())

    def identify(self, context: Any) -> dict[str, Any]:
        """Return the `reader` and the `agent` for a request's `Client`."""
        if not self._http_clients:
            return self._on_stdio
        scope = context.request.scope
        return self._identity(self._http_clients.at(scope["client"][1], scope["server"][1]), None)

    def _identity(self, pid: int | None, session: str | None) -> dict[str, Any]:
        default = session or (agents.process_reader(pid) if pid else None)
        return {"reader": self._named or (default if self._is_brief else None), "agent": pid}
