"""`mcp` and `web`, which serve other programs."""

import os
import signal
import sys
from functools import partial
from typing import Any

import click

from prockeep.cli import console
from prockeep.cli.declarations import command, option
from prockeep.cli.invocation import Invocation
from prockeep.client.client import Client
from prockeep.model.errors import not_for_fleet

_PORT = click.IntRange(0, 65535)


def _take_token() -> str | None:
    """Take it out of the environment, which jobs inherit and may print."""
    return os.environ.pop("PROCKEEP_TOKEN", None)


def _announce(invocation: Invocation, url: str, token: str, text: str) -> None:
    console.print_json_line({"url": url, "token": token}) if invocation.json else console.write(text)


@command(
    option(
        "--http",
        name="port",
        type=_PORT,
        metavar="PORT",
        help="Serve /mcp on loopback with a bearer token; 0 picks a port",
    )
)
def mcp(invocation: Invocation, port: int | None) -> None:
    """Serve MCP, on stdio by default.

    \b
    Example:
      prockeep mcp --brief
      PROCKEEP_TOKEN=$(cat token) prockeep mcp --http 8765
    """
    from prockeep.client.setup import server_environment
    from prockeep.mcp.server import Callers, make_server
    from prockeep.mcp.serving import http_app, serve_stdio

    if invocation.fleet or invocation.host:
        raise not_for_fleet("mcp")
    token = _take_token()
    server_environment.complete()

    given: dict[str, Any] = {"workspace": invocation.workspace, "db": invocation.db, "brief": invocation.brief}
    new_client = partial(Client, caller="an MCP client", for_model=True, **given)
    new_client(reader=invocation.reader)  # a bad name is reported here, not with each call
    server = make_server(new_client, Callers(invocation.reader, invocation.brief, port is not None), invocation.brief)
    if port is None:
        return serve_stdio(server, may_restart=not invocation.db)  # a migrated copy would stay behind
    from prockeep.loopback import Loopback

    loopback = Loopback(port, token)
    url = f"{loopback.origin}/mcp"
    _announce(invocation, url, loopback.token, f"{url}\nAuthorization: Bearer {loopback.token}\n")
    return loopback.serve(http_app(server), may_restart=False)  # its clients would lose their sessions


@command(option("--port", type=_PORT, default=0, metavar="PORT", help="Default: any free port"), asks_fleet=True)
def web(invocation: Invocation, port: int) -> None:
    """Serve the dashboard on loopback, and print its address.

    \b
    Example:
      prockeep web --port 7777
      prockeep --db night.db web
      prockeep --fleet web
    """
    from prockeep.loopback import Loopback
    from prockeep.web.app import make_app
    from prockeep.web.source import Source

    token = _take_token()
    given: dict[str, Any] = {name: getattr(invocation, name) for name in ("workspace", "db", "fleet", "host")}
    new_client = partial(Client, caller="the dashboard", passive=True, reader=False, **given)
    if invocation.db:
        source = Source("file", os.path.basename(invocation.db), new_client)
    else:
        source = Source("fleet" if invocation.fleet else "home", invocation.host, new_client)
    loopback = Loopback(port, token)
    url = f"{loopback.origin}/?token={loopback.token}"
    if not loopback.is_restarted:
        invocation.new_client(reader=False).history(limit=1)  # a bad home or file is reported here, not in the page
        _announce(invocation, url, loopback.token, f"{url}\n")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files are deleted
    loopback.serve(make_app(source, loopback.token), may_restart=not invocation.db)
