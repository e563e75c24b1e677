"""What every MCP server here shares: blocking handlers that can be cancelled, progress, and the transports."""

import asyncio
import json
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import anyio
import mcp_types as types
from mcp.server.lowlevel.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.types import ASGIApp

from prockeep import __version__
from prockeep.client.client import Client
from prockeep.mcp.stdio import StdioStreams
from prockeep.model.errors import ProckeepError, bad_argument, quoted, suggest
from prockeep.model.options import Arguments, Option

T = TypeVar("T")
NewClient = Callable[..., Client]
Handler = Callable[[Client, dict[str, Any]], types.CallToolResult]
TaskHandler = Callable[[Client, dict[str, Any]], types.CallToolResult | dict[str, Any]]

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"

_PROGRESS_EVERY_S = 1.0
_CALLS_AT_ONCE = 1000  # most of them only wait
_KEPT_ANSWERS = 50


class Tool(NamedTuple):
    listing: types.Tool
    handle: Handler
    handle_as_task: TaskHandler | None = None  # for a client that takes a task in place of a late result


def input_schema(options: dict[str, Option[Any]], undescribed: frozenset[str] = frozenset()) -> dict[str, Any]:
    """Make a tool's JSON Schema. It is flat, with one type for each argument, since some clients refuse more."""
    properties = {}
    for name, option in options.items():
        kind = option.kind
        facets = {
            "type": kind.json_type,
            "items": {"type": "string"} if kind.json_type == "array" else None,
            "enum": list(kind.choices),
            "description": None if name in undescribed else option.help,
        }
        properties[name] = {facet: value for facet, value in facets.items() if value}
    required = [name for name, option in options.items() if option.required]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def plain_tool(name: str, description: str, arguments: type[Arguments], handle: Handler) -> Tool:
    return Tool(types.Tool(name=name, description=description, input_schema=input_schema(arguments.options)), handle)


def result(text: str | None, value: dict[str, Any] | None = None, is_error: bool = False) -> types.CallToolResult:
    """Make a tool's result.

    Without `text`, that is the value's JSON: some clients show the model only the one, and some only the other.
    """
    dumped = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    whole = dumped.encode(errors="replace").decode()  # half a character would break the protocol's own encoding
    content = types.TextContent(text=whole if text is None else text.encode(errors="replace").decode())
    return types.CallToolResult(
        content=[content], structured_content=value if whole == dumped else json.loads(whole), is_error=is_error
    )


def refusal(error: ProckeepError) -> types.CallToolResult:
    return result(None, error.to_json(), is_error=True)


class CallRunner:
    """Runs each call on a thread with a `Client` of its own, and takes back the notices of a cancelled one."""

    def __init__(self, new_client: NewClient, identify: Callable[[Any], dict[str, Any]] = lambda _: {}) -> None:
        self._new_client = new_client
        self._identify = identify
        self._threads = anyio.CapacityLimiter(_CALLS_AT_ONCE)
        self._answered: dict[object, Client] = {}
        self._retracting = anyio.Lock(fast_acquire=True)

    async def run(self, context: Any, work: Callable[[Client], T], is_read: bool = True) -> T:
        """Run `work`. Unless `is_read`, no model sees the result. Cancelling ends the wait, but not the job."""
        identity = self._identify(context) if is_read else {"reader": False}
        async with self._retracting:  # what a cancelled call had to tell comes with this one
            client = self._new_client(**identity)
        try:
            with client:
                return await self._in_thread(context, partial(work, client))
        except anyio.get_cancelled_exc_class():
            await self._retract(client)
            raise
        finally:
            if context.request is None:  # over HTTP, the ids of different clients clash
                self._answered[context.request_id] = client
                if len(self._answered) > _KEPT_ANSWERS:
                    del self._answered[next(iter(self._answered))]

    async def on_cancelled(self, context: Any, params: types.CancelledNotificationParams) -> None:
        """Take back the notices of an answer that has crossed its cancellation, since the client drops that."""
        if client := self._answered.pop(params.request_id, None):
            await self._retract(client)

    async def _retract(self, client: Client) -> None:
        with anyio.CancelScope(shield=True):
            async with self._retracting:
                await anyio.to_thread.run_sync(client.retract, limiter=self._threads)

    async def _in_thread(self, context: Any, work: Callable[[], T]) -> T:
        """Run `work` on a thread, and report progress. If cancelled, the thread ends once its client is closed."""
        in_thread = anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=self._threads)
        answer, ticks = asyncio.create_task(in_thread), 0
        try:
            while not (await asyncio.wait([answer], timeout=_PROGRESS_EVERY_S))[0]:
                ticks += 1
                with suppress(Exception):  # a client that has gone needs no progress
                    await context.session.report_progress(ticks, None, f"waited {ticks * _PROGRESS_EVERY_S:.0f} s")
            return answer.result()
        finally:
            answer.cancel()


def tool_server(
    name: str,
    tools: list[Tool],
    runner: CallRunner,
    on_refusal: Callable[[ProckeepError], types.CallToolResult] = refusal,
    **more: Any,
) -> Server[Any]:
    by_name = {tool.listing.name: tool for tool in tools}

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing for tool in tools])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> Any:
        try:
            if params.name not in by_name:
                raise bad_argument(f"{quoted(params.name)} is not a tool", suggest(params.name, by_name))
            tool, arguments = by_name[params.name], dict(params.arguments or {})
            arguments.pop("wait_for_previous", None)  # Gemini CLI adds it to every tool, for its own use
            handle = (takes_tasks(context) and tool.handle_as_task) or tool.handle
            return await runner.run(context, lambda client: handle(client, arguments))
        except ProckeepError as error:
            return on_refusal(error)

    server = Server(name, version=__version__, on_list_tools=list_tools, on_call_tool=call_tool, **more)
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, runner.on_cancelled)
    return server


def takes_tasks(context: Any) -> bool:
    capabilities = context.session.client_capabilities
    is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
    return bool(is_modern and capabilities and TASKS_EXTENSION in (capabilities.extensions or ()))


def serve_stdio(server: Server[Any], may_restart: bool = True) -> None:
    streams: Any = StdioStreams(may_restart)

    async def serve() -> None:
        async with stdio_server(streams, streams) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to save, and a call's thread cannot be interrupted
    anyio.run(serve)


def serve_tools(name: str, tools: list[Tool], new_client: NewClient) -> None:
    """Serve some tools on stdio, and nothing else, as the drop-ins do."""
    serve_stdio(tool_server(name, tools, CallRunner(new_client)))


def http_app(server: Server[Any]) -> ASGIApp:
    """Make the HTTP app. It is only for use behind `Loopback`, which checks Host and Origin for the dashboard too."""
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return server.streamable_http_app(streamable_http_path="/mcp", transport_security=unchecked)
