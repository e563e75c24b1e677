"""HTTP for this user alone: on loopback, with a token on every request, and never for another site's page."""

import asyncio
import hmac
import logging
import re
import secrets
import socket
from contextlib import suppress

import uvicorn
from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from prockeep import restarting
from prockeep.model.errors import ProckeepError, bad_argument

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # any port, as `ssh -L` may change it
_UPGRADE_LOOK_S = 2
_LAST_REQUESTS_S = 1
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_FOR_A_PERSON = """This address has no token, or an old one.

`prockeep web` makes a new token each time it starts. Open the address that it printed last.
To keep one address across restarts, set PROCKEEP_TOKEN and pass --port.
"""


class Loopback:
    def __init__(self, port: int, token: str | None) -> None:
        if token and not re.fullmatch(r"[A-Za-z0-9._~-]+", token):
            raise bad_argument("PROCKEEP_TOKEN cannot stand in an address", "use letters, digits and . _ ~ -")
        self.token = token or secrets.token_urlsafe(24)
        handover = restarting.handed_over()
        self.is_restarted = handover is not None
        try:
            self._listener = (
                socket.create_server(("127.0.0.1", port)) if handover is None else socket.socket(fileno=handover)
            )
        except OSError as error:
            message = f"cannot listen on port {port}: {error.strerror}"
            raise ProckeepError("port_in_use", message, "choose another port, or 0 for any") from None
        self._listener.set_inheritable(False)
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def serve(self, app: ASGIApp, may_restart: bool) -> None:
        """Serve until a signal comes. If it `may_restart`, an upgrade starts it again, at the same address."""
        successor, is_upgraded = restarting.Successor(), False
        accepting = self._listener.dup()  # uvicorn closes this copy, while new connections wait at ours

        async def look_for_upgrade() -> None:
            nonlocal is_upgraded
            if may_restart and await asyncio.to_thread(successor.is_ready):
                # uvicorn would reset a connection that it has accepted, but whose request has not come yet.
                asyncio.get_running_loop().remove_reader(accepting)
                await asyncio.sleep(_LAST_REQUESTS_S)
                is_upgraded, server.should_exit = not server.should_exit, True

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            refusal = self._refusal(scope) if scope["type"] != "lifespan" else None
            await (refusal or app)(scope, receive, send)

        logging.getLogger("mcp").setLevel(logging.ERROR)
        # No access log: addresses hold the token.
        config = uvicorn.Config(
            guarded,
            log_level="critical",
            access_log=False,
            ws="wsproto",
            timeout_graceful_shutdown=1,
            callback_notify=look_for_upgrade,
            timeout_notify=_UPGRADE_LOOK_S,
        )
        server = uvicorn.Server(config)
        with suppress(KeyboardInterrupt):
            server.run([accepting])
            if is_upgraded:
                successor.take_over(self._listener.fileno(), {"PROCKEEP_TOKEN": self.token})

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # A browser leaves its Origin out of a plain GET, but never out of a WebSocket.
        origins = (f"http://{host}",) if scope["type"] == "websocket" else (f"http://{host}", None)
        if not _LOCAL_HOST.fullmatch(host) or headers.get("origin") not in origins:
            error = ProckeepError("forbidden", "this Host or Origin is not served", f"use {self.origin}")
            return JSONResponse(error.to_json(), 403)
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = bearer if scheme.lower() == "bearer" else QueryParams(scope["query_string"]).get("token", "")
        if not hmac.compare_digest(offered.encode(), self.token.encode()):
            error = ProckeepError(
                "unauthorized", "the token is missing or wrong", "use the one that was printed at the start"
            )
            if "text/html" in headers.get("accept", ""):
                return PlainTextResponse(_FOR_A_PERSON, 401, _CHALLENGE)
            return JSONResponse(error.to_json(), 401, _CHALLENGE)
        return None
