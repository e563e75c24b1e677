"""The one HTML page, which loads the scripts."""

import json
import secrets
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse

from prockeep import __version__
from prockeep.web.source import Source

STATIC = Path(__file__).with_name("static")
PRIVATE_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff"}

_LIBRARIES = {
    "@xterm/xterm": "vendor/xterm/xterm.mjs",
    "htm": "vendor/htm/htm.mjs",
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "uplot": "vendor/uplot/uPlot.esm.js",
}
_LOADED_ON_DEMAND = "@xterm/xterm"
# xterm.js writes style elements. With no source to load from, a style cannot send anything away.
_POLICY = Template(
    "default-src 'none'; script-src 'self' 'nonce-$nonce'; style-src 'self' 'unsafe-inline'; connect-src 'self';"
    " img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def page(source: Source, token: str) -> HTMLResponse:
    """Every request needs the token, and a cookie would reach other servers on loopback. So an import map adds it."""

    def address(file: object) -> str:
        return f"/static/{file}?token={token}&v={__version__}"

    def files(pattern: str) -> list[Path]:
        return sorted(path.relative_to(STATIC) for path in STATIC.glob(pattern))

    nonce, modules = secrets.token_urlsafe(16), files("scripts/**/*.js")
    imports = {f"/static/{file}": address(file) for file in modules}
    imports |= {name: address(file) for name, file in _LIBRARIES.items()}
    links = [
        f'<link rel="stylesheet" href="{address(file)}" />' for file in files("vendor/*/*.css") + files("styles/*")
    ]
    at_once = [*(file for name, file in _LIBRARIES.items() if name != _LOADED_ON_DEMAND), *modules]
    links += [f'<link rel="modulepreload" href="{address(file)}" />' for file in at_once]
    text = Template((STATIC / "index.html").read_text(encoding="utf-8")).substitute(
        source=source.kind,
        nonce=nonce,
        imports=json.dumps({"imports": imports}),
        links="".join(links),
        main=address("scripts/main.js"),
    )
    return HTMLResponse(text, headers={**PRIVATE_HEADERS, "Content-Security-Policy": _POLICY.substitute(nonce=nonce)})
