"""HTTP for this user alone: on loopback, with a token on every request, and never for another site's page."""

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

from prockeep.model.errors import ProckeepError, bad_argument

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")  # any port, as `ssh -L` may change it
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
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            message = f"cannot listen on port {port}: {error.strerror}"
            raise ProckeepError("port_in_use", message, "choose another port, or 0 for any") from None
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def serve(self, app: ASGIApp) -> None:
        """Serve until a signal comes."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            refusal = self._refusal(scope) if scope["type"] != "lifespan" else None
            await (refusal or app)(scope, receive, send)

        logging.getLogger("mcp").setLevel(logging.ERROR)
        # No access log: addresses hold the token.
        config = uvicorn.Config(
            guarded, log_level="critical", access_log=False, ws="wsproto", timeout_graceful_shutdown=1
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._listener])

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
