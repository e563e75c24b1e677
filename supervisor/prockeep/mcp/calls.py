"""One call of a tool: its arguments go to `Client`, and its result comes back in the form that was asked for."""

from dataclasses import dataclass
from typing import Any

import mcp_types as types

from prockeep.client.client import Client
from prockeep.mcp import fitting, serving
from prockeep.mcp.tools import ToolDefinition
from prockeep.model.errors import bad_argument
from prockeep.model.options import UnknownOption, check_names
from prockeep.model.results.listings import Jobs
from prockeep.model.results.pages import Page
from prockeep.model.results.replies import Replies, Reply
from prockeep.model.results.searches import SearchResult
from prockeep.model.wire import to_json
from prockeep.present import live
from prockeep.present.audience import Audience
from prockeep.present.brief import render

MAX_WAIT_S = 50  # several clients abandon a call at 60 s


@dataclass(frozen=True)
class ToolCall:
    """A tool's checked arguments."""

    tool: str
    arguments: dict[str, Any]
    is_brief: bool

    @classmethod
    def of(cls, tool: ToolDefinition, given: dict[str, Any], is_brief: bool) -> "ToolCall":
        return cls(tool.name, _checked(tool, given), is_brief)

    @property
    def _verb(self) -> str:
        return str(self.arguments.get("action")) if self.tool == "manage" else self.tool

    @property
    def _is_fitted(self) -> bool:
        return not self.is_brief and "max_chars" not in self.arguments and "limit" not in self.arguments

    def ask(self, client: Client, **changes: Any) -> Any:
        """Call the method of `Client` that has the tool's name."""
        arguments = self.arguments
        try:
            return getattr(client, self.tool)(**_with_defaults(self._verb, arguments, self._is_fitted) | changes)
        except UnknownOption as error:  # the tool has it, but not for this use
            use = "diff" if _is_true(arguments.get("diff")) else "job" if "job" in arguments else "a list"
            if self.tool == "history" and "tests" in arguments:
                use = "tests"
            if self.tool == "manage":
                use = f"the action {self._verb}"
            raise bad_argument(f"{error.subject} does not go with {use}", "leave it out") from None

    def result_of(self, answer: Any) -> types.CallToolResult:
        """Put an answer in the brief form, or else as JSON that fits a reply."""
        if self.is_brief:
            return serving.result(render(answer, Audience.MCP, self._verb, self.arguments))
        value = to_json(answer)
        if advice := next_step(answer):
            last = value.popitem()
            value.update([("next", advice), last])
        if self._is_fitted:
            fitting.fit(value, keep_newest_jobs=self.tool == "status")
        if self.tool == "history" and "jobs" in value.get("cut", ()):
            value["more"] = True
        return serving.result(None, value)


def _checked(tool: ToolDefinition, given: dict[str, Any]) -> dict[str, Any]:
    check_names(given, list(tool.options))
    # Some clients fill in every argument, the unused ones with an empty value.
    arguments = {name: value for name, value in given.items() if value is not None and (value != "" or name == "text")}
    for name, option in tool.options.items():
        if option.required and name not in arguments:
            raise bad_argument(f"{name} is missing or empty", f"give {name}: {option.help}")
    return arguments


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def _with_defaults(verb: str, arguments: dict[str, Any], is_fitted: bool) -> dict[str, Any]:
    if verb == "read" and _is_true(arguments.get("screen")):
        return {
            name: value for name, value in arguments.items() if name in ("job", "screen", "workspace", "everywhere")
        }
    if verb == "read" and (_is_true(arguments.get("diff")) or "other" in arguments):
        arguments = {name: value for name, value in arguments.items() if name != "digest"}  # a diff is one
    defaults: dict[str, Any] = {}
    if verb in ("run", "start", "wait", "restart", "up"):
        defaults["max_wait"] = MAX_WAIT_S
    if is_fitted and verb in ("run", "start", "wait", "send", "restart", "read", "search"):
        defaults["max_bytes"] = fitting.TEXT_BYTES
    if is_fitted and verb == "run":
        defaults["json_in_budget"] = True
    return defaults | arguments


def next_step(result: object) -> str | None:
    match result:
        case Reply():
            return _after_reply(result)
        case Replies(reason="deadline"):
            return "some run on: `wait` for those again"
        case Page(more=True) | SearchResult(more=True):
            return "there is more: call again with this cursor"
        case Jobs(elsewhere=count) if count:
            return f"{count} live jobs are in other workspaces: pass everywhere to see them"
    return None


def _after_reply(reply: Reply) -> str | None:
    job = reply.job
    if not job.live:
        if job.leftovers:
            return f"{job.leftovers} of its processes still run; `stop` ends them"
        return "`status` with this job gives the cause and the error lines" if job.failed and job.lines else None
    if reply.reason == "input":
        return "it waits for input: `send` text or keys"
    if reply.reason in ("deadline", "reused") and reply.note and reply.json_candidates is None:
        return reply.note  # it names what is wrong, and waiting would not help
    if advice := live.advice(reply.activity, job):
        return f"{live.activity(reply.activity)}; {Audience.MCP.hint(advice)}"
    if reply.reason == "deadline":
        return "it runs on: `wait` with this job and cursor, or `stop` it"
    if reply.reason == "reused":
        return "it was running already, so nothing was started: `wait` or `read` it, or pass replace"
    return "`wait` or `read` with this cursor gives only newer output; `stop` ends the job"
