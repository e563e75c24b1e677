"""The tools and the output resource, translated onto `Client`. Each agent that calls gets a reader of its own."""

import os
import re
from functools import partial
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel.server import Server

from prockeep.client import agents
from prockeep.client.client import Client
from prockeep.mcp import serving, tasks
from prockeep.mcp.calls import ToolCall
from prockeep.mcp.tools import BRIEF_INSTRUCTIONS, INSTRUCTIONS, TOOLS, ToolDefinition
from prockeep.model.errors import READER_VARIABLE, ProckeepError
from prockeep.present.audience import Audience
from prockeep.text.printable import command_text, shortened

RESOURCE = "prockeep://jobs/{id}/output"

_RESOURCE_CHARS = 4_000_000
_LISTED_JOBS = 50


class Callers:
    """Finds the agent and the reader of each request."""

    def __init__(self, reader: str | None, is_brief: bool, is_http: bool) -> None:
        self._named = reader or os.environ.get(READER_VARIABLE) or None
        self._is_brief = is_brief
        self._http_clients = agents.HttpClients() if is_http else None
        self._on_stdio = (None, None) if is_http else (agents.stdio_client(), agents.session_reader())

    def identify(self, context: Any) -> dict[str, Any]:
        """Return the `reader` and the `agent` for a request's `Client`."""
        pid, session = self._on_stdio
        if self._http_clients:
            scope = context.request.scope
            pid = self._http_clients.at(scope["client"][1], scope["server"][1])
        thread = (context.meta or {}).get("threadId")  # Codex's, of which one server has many
        if thread and isinstance(thread, str):
            session = agents.reader_for_session(thread)
        return self._identity(pid, session)

    def _identity(self, pid: int | None, session: str | None) -> dict[str, Any]:
        default = session or (agents.process_reader(pid) if pid else None)
        return {"reader": self._named or (default if self._is_brief else None), "agent": pid}


def _handle(tool: ToolDefinition, is_brief: bool, client: Client, given: dict[str, Any]) -> types.CallToolResult:
    call = ToolCall.of(tool, given, is_brief)
    return call.result_of(call.ask(client))


def _handle_as_task(tool: ToolDefinition, is_brief: bool, client: Client, given: dict[str, Any]) -> Any:
    return tasks.begin(ToolCall.of(tool, given, is_brief), client)


def _refuse_briefly(error: ProckeepError) -> types.CallToolResult:
    return serving.result(Audience.MCP.refusal(error), is_error=True)


def _resources(client: Client) -> list[types.Resource]:
    return [
        types.Resource(
            uri=RESOURCE.format(id=job.id),
            name=job.name or job.id,
            description=f"{job.state}: {shortened(command_text(job.command), 100)}".encode(errors="replace").decode(),
            mime_type="text/plain",
        )
        for job in client.history(limit=_LISTED_JOBS).jobs
    ]


def _output(uri: str, client: Client) -> str:
    found = re.fullmatch(RESOURCE.format(id="([^/]+)"), uri)
    if not found:
        raise ProckeepError("not_found", f"there is no resource {uri}", f"use {RESOURCE}")
    page = client.logs(found[1], tail=_RESOURCE_CHARS, max_chars=_RESOURCE_CHARS)
    text = page.output
    if text and page.first_line > 1:
        text = f"[... lines 1-{page.first_line - 1} omitted; use the read tool ...]\n{text}"
    if page.more:
        text += "\n[... the line goes on; use the read tool ...]"
    return text


def make_server(new_client: serving.NewClient, callers: Callers, is_brief: bool = False) -> Server[Any]:
    runner = serving.CallRunner(new_client, callers.identify)

    async def list_templates(context: Any, params: Any) -> types.ListResourceTemplatesResult:
        template = types.ResourceTemplate(uri_template=RESOURCE, name="job output", mime_type="text/plain")
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def list_resources(context: Any, params: Any) -> types.ListResourcesResult:
        try:
            return types.ListResourcesResult(resources=await runner.run(context, _resources, is_read=False))
        except ProckeepError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error), error.to_json()) from None

    async def read_resource(context: Any, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        try:
            text = await runner.run(context, partial(_output, params.uri), is_read=False)
        except ProckeepError as error:
            raise MCPError(types.INVALID_PARAMS, str(error), error.to_json()) from None
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, mime_type="text/plain", text=text)]
        )

    server = serving.tool_server(
        "prockeep",
        [
            serving.Tool(tool.listing, partial(_handle, tool, is_brief), partial(_handle_as_task, tool, is_brief))
            for tool in TOOLS
        ],
        runner,
        _refuse_briefly if is_brief else serving.refusal,
        instructions=BRIEF_INSTRUCTIONS if is_brief else INSTRUCTIONS,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    tasks.TaskMethods(runner, is_brief).add_to(server)
    return server
