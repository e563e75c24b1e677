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
from starlette.routing import Route, WebSocketRoute

from prockeep import builds
from prockeep.client.client import Client
from prockeep.model.errors import bad_argument
from prockeep.model.wire import to_json
from prockeep.web.endpoints import ACTIONS, QUERIES, Endpoint, PageCall, front_page_query
from prockeep.web.page import PRIVATE_HEADERS, Frontend
from prockeep.web.source import Source, reported
from prockeep.web.terminal import Takeovers, serve_terminal

_STATUS_OF = {"not_found": 404, "internal_error": 500}


def make_app(source: Source, token: str) -> Starlette:
    builds.look_seldom()
    frontend, queries = Frontend(source, token), {"jobs": front_page_query(source), **QUERIES}
    return Starlette(
        routes=[
            Route("/", frontend.page),
            Route("/static/{name:path}", frontend.file),
            *(Route(f"/api/{path}", _serving(source, action), methods=["POST"]) for path, action in ACTIONS.items()),
            *(Route(f"/api/{path}", _serving(source, query)) for path, query in queries.items()),
            WebSocketRoute("/api/jobs/{job}/terminal", partial(serve_terminal, source, Takeovers())),
        ]
    )


def _serving(source: Source, endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
    async def serve(request: Request) -> Response:
        try:
            answer, status = await _answer(source, endpoint, request), 200
        except Exception as error:
            problem = reported(error)
            answer, status = problem.to_json(), _STATUS_OF.get(problem.code, 400)
        return Response(json.dumps(answer, default=to_json), status, PRIVATE_HEADERS, "application/json")

    return serve


async def _answer(source: Source, endpoint: Endpoint, request: Request) -> object:
    given = {**request.query_params, **await _body(request), **request.path_params}
    with source.new_client(**{"host": given["host"]} if given.get("host") else {}) as client:
        watcher = asyncio.create_task(_close_when_gone(request, client))
        try:
            return await run_in_threadpool(endpoint, PageCall(client, given))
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
