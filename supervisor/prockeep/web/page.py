"""The one HTML page, and the files that it loads."""

import json
import secrets
from pathlib import Path
from string import Template

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from prockeep.web.source import Source

PRIVATE_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript"}
_LIBRARIES = {
    "@xterm/xterm": "vendor/xterm/xterm.mjs",
    "htm": "vendor/htm/htm.mjs",
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "uplot": "vendor/uplot/uPlot.esm.js",
}
_LOADED_ON_DEMAND = _LIBRARIES["@xterm/xterm"]
# xterm.js writes style elements. With no source to load from, a style cannot send anything away.
_POLICY = Template(
    "default-src 'none'; script-src 'self' 'nonce-$nonce'; style-src 'self' 'unsafe-inline'; connect-src 'self';"
    " img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Frontend:
    """Holds its files in memory, so that an upgrade on disk cannot mix two releases."""

    def __init__(self, source: Source, token: str) -> None:
        self._source = source
        self._token = token
        self._template = Template((_STATIC / "page.html").read_text(encoding="utf-8"))
        # The libraries come first, so that our styles override theirs.
        paths = [*sorted(_STATIC.glob("vendor/*/*")), *sorted(_STATIC.glob("s*/**/*"))]
        self._files = {
            str(path.relative_to(_STATIC)): path.read_bytes() for path in paths if path.suffix in _MEDIA_TYPES
        }

    async def page(self, request: Request) -> Response:
        """Every request needs the token, and a cookie would reach other servers on loopback. An import map adds it."""
        nonce = secrets.token_urlsafe(16)
        imports = {f"/static/{name}": self._address(name) for name in self._files}
        imports |= {library: self._address(name) for library, name in _LIBRARIES.items()}
        text = self._template.substitute(
            source=self._source.kind,
            nonce=nonce,
            imports=json.dumps({"imports": imports}),
            links="".join(self._link(name) for name in self._files if name != _LOADED_ON_DEMAND),
            main=self._address("scripts/main.js"),
        )
        return HTMLResponse(
            text, headers={**PRIVATE_HEADERS, "Content-Security-Policy": _POLICY.substitute(nonce=nonce)}
        )

    async def file(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files:
            return Response(status_code=404)
        return Response(self._files[name], headers=PRIVATE_HEADERS, media_type=_MEDIA_TYPES[Path(name).suffix])

    def _address(self, name: str) -> str:
        return f"/static/{name}?token={self._token}"

    def _link(self, name: str) -> str:
        return (
            f'<link rel="{"stylesheet" if name.endswith(".css") else "modulepreload"}" href="{self._address(name)}" />'
        )
