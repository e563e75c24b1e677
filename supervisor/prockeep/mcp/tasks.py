"""Long waits as tasks of the extension io.modelcontextprotocol/tasks.

A task's id holds the wait that it stands for, and its jobs are its state. So any later server can answer for it.
"""

import base64
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel.server import Server

from prockeep.client.client import Client
from prockeep.mcp import serving
from prockeep.mcp.calls import MAX_WAIT_S, ToolCall
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.requests import NOW, START
from prockeep.model.results.replies import Replies, Reply
from prockeep.model.units import format_time
from prockeep.model.wire import from_json, to_json
from prockeep.present.phrases import label, outcome

T = TypeVar("T")

_PATIENCE_S = 5.0  # a call that ends sooner gets its result at once
_POLL_S = 2.0  # a poll waits this long, so that it answers the moment that a job ends
_POLL_INTERVAL_MS = 1000
_KEPT_ENDS = 200
_MISSING_CAPABILITY = -32021
_KEPT_ARGUMENTS = ("return_when", "max_chars", "digest", "cursor", "workspace")


@dataclass(frozen=True)
class _Task:
    """A wait that has become a task. Its id is its JSON."""

    salt: str
    created_at: float
    give_up_at: float | None
    is_run: bool  # cancelling it stops its job
    arguments: dict[str, Any]  # of the `wait` that gives its result

    @property
    def id(self) -> str:
        return base64.urlsafe_b64encode(json.dumps(to_json(self), separators=(",", ":")).encode()).decode()

    @classmethod
    def parse(cls, text: str) -> "_Task":
        with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
            task = from_json(cls, json.loads(base64.urlsafe_b64decode(text)))
            if task.jobs and format_time(task.created_at) and task.seconds_left >= 0:
                return task
        raise MCPError(types.INVALID_PARAMS, "there is no such task")

    @property
    def jobs(self) -> list[str]:
        return [self.arguments["job"]] if "job" in self.arguments else list(self.arguments["jobs"])

    @property
    def seconds_left(self) -> float:
        return _POLL_S if self.give_up_at is None else max(0.0, min(_POLL_S, self.give_up_at - time.time()))

    def state(self, status: str, jobs: list[Job]) -> dict[str, Any]:
        changes = (moment for job in jobs for moment in (job.started_at, job.ended_at) if moment)
        return {
            "taskId": self.id,
            "status": status,
            "statusMessage": "; ".join(f"{label(job)}: {outcome(job)}" for job in jobs),
            "createdAt": format_time(self.created_at),
            "lastUpdatedAt": max([format_time(self.created_at), *changes]),
            "ttlMs": None,
            "pollIntervalMs": _POLL_INTERVAL_MS,
        }


def begin(call: ToolCall, client: Client) -> types.CallToolResult | dict[str, Any]:
    """Make a call, and turn it into a task if it waits for an end that is slow to come."""
    arguments, began = call.arguments, time.time()
    waiting = {name: each for name, each in arguments.items() if name in requests.Waiting.options}
    asked = requests.Waiting(waiting if call.tool in ("run", "wait") else {"max_wait": 0})
    is_short = asked.max_wait is not None and asked.max_wait <= MAX_WAIT_S
    if is_short or asked.has_condition or asked.cursor == NOW or arguments.keys() & {"extract_json", "schema"}:
        return call.result_of(call.ask(client))
    answer: Reply | Replies = call.ask(client, max_wait=_PATIENCE_S)
    if answer.reason != "deadline":
        return call.result_of(answer)
    client.retract()
    jobs = [each.job for each in answer.replies] if isinstance(answer, Replies) else [answer.job]
    wait = {name: arguments[name] for name in _KEPT_ARGUMENTS if name in arguments}
    wait |= {"jobs": [job.id for job in jobs]} if isinstance(answer, Replies) else {"job": jobs[0].id}
    if call.tool == "run":
        wait["cursor"] = START
    give_up_at = None if asked.max_wait is None else began + asked.max_wait
    task = _Task(os.urandom(16).hex(), began, give_up_at, call.tool == "run", wait)
    return {"resultType": "task", **task.state("working", jobs)}


class _AboutTask(types.RequestParams):
    task_id: str


@dataclass
class TaskMethods:
    """Answers the extension's requests."""

    runner: serving.CallRunner
    is_brief: bool
    _ended: dict[str, dict[str, Any]] = field(default_factory=dict, init=False)

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[serving.TASKS_EXTENSION] = {}
        server.add_request_handler("tasks/get", _AboutTask, self._get)
        server.add_request_handler("tasks/update", _AboutTask, self._update)
        server.add_request_handler("tasks/cancel", _AboutTask, self._cancel)

    async def _get(self, context: Any, params: _AboutTask) -> dict[str, Any]:
        """Give a task's state. An end stays as first given, though the reader has moved on or the job was restarted."""
        task = _task_of(context, params)
        if (state := self._ended.get(task.id) or await self._poll(context, task))["status"] != "working":
            self._ended[task.id] = state
            if len(self._ended) > _KEPT_ENDS:
                del self._ended[next(iter(self._ended))]
        return state

    async def _poll(self, context: Any, task: _Task) -> dict[str, Any]:
        seconds, rule = task.seconds_left, task.arguments.get("return_when")
        polled = await self._run(
            context, lambda client: client.wait(task.jobs, return_when=rule, cursor=NOW, max_wait=seconds)
        )
        jobs = [each.job for each in polled.replies]
        if polled.reason == "deadline" and task.seconds_left:
            return task.state("working", jobs)
        if task.is_run and jobs[0].state == "stopped":
            return task.state("cancelled", jobs)
        call = ToolCall("wait", task.arguments | {"max_wait": task.seconds_left}, self.is_brief)
        result = await self._run(context, lambda client: call.result_of(call.ask(client)), is_read=True)
        value = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return task.state("completed", jobs) | {"result": value}

    async def _update(self, context: Any, params: _AboutTask) -> dict[str, Any]:
        """Only check that the task exists, since none asks for input."""
        task = _task_of(context, params)
        await self._run(context, lambda client: client.job(task.jobs[0]))
        return {}

    async def _cancel(self, context: Any, params: _AboutTask) -> dict[str, Any]:
        task = _task_of(context, params)

        def stop(client: Client) -> None:
            if task.is_run:
                client.stop(task.jobs, everywhere=True)
            else:
                client.job(task.jobs[0])  # only to refuse a task whose job is unknown
            client.retract()  # the stop is the reader's own, but no model sees this answer

        await self._run(context, stop, is_read=True)
        return {}

    async def _run(self, context: Any, work: Callable[[Client], T], is_read: bool = False) -> T:
        try:
            return await self.runner.run(context, work, is_read)
        except ProckeepError as error:
            code = types.INVALID_PARAMS if error.code in ("not_found", "bad_argument") else types.INTERNAL_ERROR
            raise MCPError(code, str(error), error.to_json()) from None


def _task_of(context: Any, params: _AboutTask) -> _Task:
    if not serving.takes_tasks(context):
        required = {"requiredCapabilities": {"extensions": {serving.TASKS_EXTENSION: dict[str, Any]()}}}
        raise MCPError(_MISSING_CAPABILITY, "the client has not declared the tasks extension", required)
    return _Task.parse(params.task_id)
