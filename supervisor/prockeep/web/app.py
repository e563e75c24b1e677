"""The dashboard's HTTP routes."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from prockeep.client import preload  # noqa: F401
from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.wire import to_json
from prockeep.web.endpoints import ACTIONS, QUERIES, Endpoint, PageCall
from prockeep.web.page import PRIVATE_HEADERS, STATIC, page
from prockeep.web.source import Source
from prockeep.web.terminal import serve_terminal


def make_app(source: Source, token: str) -> Starlette:
    return Starlette(
        routes=[
            Route("/", lambda _: page(source, token)),
            *(Route(f"/api/{path}", _serving(source, action), methods=["POST"]) for path, action in ACTIONS.items()),
            *(Route(f"/api/{path}", _serving(source, query)) for path, query in QUERIES.items()),
            WebSocketRoute("/api/jobs/{job}/terminal", partial(serve_terminal, source)),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]
    )


def _serving(source: Source, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
    async def serve(request: Request) -> Response:
        try:
            answer, status = await _answer(source, endpoint, request), 200
        except ProckeepError as error:
            answer, status = error.to_json(), 404 if error.code == "not_found" else 400
        return Response(json.dumps(answer, default=to_json), status, PRIVATE_HEADERS, "application/json")

    return serve


async def _answer(source: Source, endpoint: Endpoint, request: Request) -> object:
    given = {**request.query_params, **await _body(request), **request.path_params}
    with source.new_client(**{"host": given["host"]} if given.get("host") else {}) as client:
        watcher = asyncio.create_task(_close_when_gone(request, client))
        try:
            return await run_in_threadpool(endpoint, PageCall(client, source, given))
        finally:
            watcher.cancel()


async def _body(request: Request) -> dict[str, Any]:
    try:
        return {**json.loads(await request.body() or "{}")}
    except (ValueError, TypeError):
        raise bad_argument("the body is no JSON object", "reload the page") from None


async def _close_when_gone(request: Request, client: Client) -> None:
    """End a long query whose page has been closed. An action goes on."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
    if request.method == "GET":
        client.close()
