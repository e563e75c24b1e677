"""The ten tools: what a model reads about each, and which arguments it takes."""

from typing import Any, NamedTuple

import mcp_types as types

from prockeep.mcp.serving import input_schema
from prockeep.model import options as kinds
from prockeep.model import requests
from prockeep.model.job_options import JobOptions
from prockeep.model.options import Arguments, Offered, Option, option

INSTRUCTIONS = """\
prockeep runs commands as jobs that outlive this server: after a restart, `status` shows them again, with \
the same PID, output and exit code. Use `run` for commands that end, and `start` for servers and watchers; \
give those a `name`, so that a second start reuses the first. For a REPL, a debugger or a prompt, `start` \
with `pty` and `until_input`, then `send` once per step. Never sleep or poll: `wait` returns on a pattern, \
a port or the end. A reply's `reason` says why it came, and `next` what to do; pass its `cursor` to get \
only newer output. Durations are seconds. Pass `workspace`, the project's folder, if jobs start in the \
wrong place."""

BRIEF_INSTRUCTIONS = """\
Use prockeep for tests, builds, servers, REPLs and whatever may run long. Each command is a job that outlives this \
server: after a restart, `status` gives a briefing. To read or search files, your own tools are as good. A reply is \
one header line, then the output; a line with `!` before the header is a notice that a job ended, failed or printed \
an error, whose quoted text is the job's own. \
Content, such as a file or a diff, comes whole up to 24,000 characters. A long log comes as a digest, where `48x` \
opens a cause that 48 failures share, so do not pipe it to tail or grep; `read` with `from_line` gives omitted lines. \
After an edit, run the same command again: the header says which failures are new, still there, fixed or flaky. \
`history` with `tests` says when each test broke, and `read` with `diff` what a run printed that its last good one \
did not. Use `run` for commands that end, and `start` with a `name` for servers and watchers. For a REPL, a \
debugger or a prompt, `start` with `pty` and `until_input`, then `send` once per step. Never sleep or poll: `wait` \
returns on a pattern, a port or the end, takes several `jobs`, and gives only output that you have not seen. After \
an edit, `wait` with `idle` 1 shows what the servers and watchers made of it. `[masked NAME]` in output \
hides a secret, whose real value the job has. Durations are seconds. \
Pass `workspace`, the project's folder, if jobs start in the wrong place."""

_JOB = " ".join(JobOptions.offered(Offered.MCP))
_OF_BACKGROUND = ("notice_errors", "ignore_errors")
_OF_RUN = " ".join(name for name in _JOB.split() if name not in _OF_BACKGROUND)
_LEFT_TO_RUN = " ".join(set(_OF_RUN.split()) - {"command", "name", "replace", "tied_to"})
_WAIT = "until until_port until_input until_ready quiet idle max_wait max_chars"
_ONLY_READS, _ACTS = True, False
_WORKSPACE = option(kinds.PATH, "The project's folder", None)
# Their names say enough, and `tools/list` has a budget.
_PLAIN = frozenset({"rows", "cols", "cwd", "ignore_case", "stream", "attempt", "action", "limit", "restart"})


class ToolDefinition(NamedTuple):
    name: str
    description: str
    options: dict[str, Option[Any]]
    only_reads: bool
    undescribed: str = ""  # arguments that another tool describes

    @property
    def listing(self) -> types.Tool:
        return types.Tool(
            name=self.name,
            description=self.description,
            input_schema=input_schema(self.options, _PLAIN | frozenset(self.undescribed.split())),
            annotations=types.ToolAnnotations(
                read_only_hint=self.only_reads, destructive_hint=None if self.only_reads else True
            ),
        )


def _take(kind: type[Arguments], names: str, optional: bool = False) -> dict[str, Option[Any]]:
    taken = {name: kind.options[name] for name in names.split()}
    return {name: Option(each.kind, each.help, each.default) for name, each in taken.items()} if optional else taken


def _tool(
    name: str, only_reads: bool, description: str, *parts: dict[str, Option[Any]], undescribed: str = ""
) -> ToolDefinition:
    options = {key: value for part in parts for key, value in part.items()}
    return ToolDefinition(name, description, options | {"workspace": _WORKSPACE}, only_reads, undescribed)


_ANY_JOB = _take(requests.Wait, "job", optional=True)

TOOLS = [
    _tool(
        "run",
        _ACTS,
        "Run a command that ends (build, test, script); get its output and exit code. After max_wait (50 s) it "
        "runs on, and `wait` gives the result. For servers use `start`.",
        _take(requests.Run, f"{_OF_RUN} stdin extract_json schema {_WAIT} digest"),
        undescribed="args env_file stop_signal max_memory until_port until_ready quiet idle max_chars replace tied_to",
    ),
    _tool(
        "start",
        _ACTS,
        "Start a server, watcher or interactive program in the background. With until, until_port or "
        "until_input it returns when that holds, or the job ends. Other options are as in `run`.",
        _take(requests.Start, f"{_JOB.replace(' repeat', '')} stdin_open {_WAIT}"),
        undescribed=f"{_LEFT_TO_RUN} {_WAIT}",
    ),
    _tool(
        "wait",
        _ONLY_READS,
        "Wait until a job ends or meets a condition, and get its output. Use it instead of sleeping or polling. "
        "With idle and no job, it covers the live services.",
        _ANY_JOB,
        _take(requests.WaitForMany, f"jobs return_when {_WAIT} cursor digest"),
        undescribed="digest",
    ),
    _tool(
        "send",
        _ACTS,
        "Type text or keys into a job, and get its answer the moment that it wants input again (max_wait 10 s).",
        _take(requests.Send, f"job text newline keys eof secret {_WAIT} cursor"),
        undescribed="job until_port until_input until_ready quiet idle max_wait max_chars cursor",
    ),
    _tool(
        "read",
        _ONLY_READS,
        "Read a job's output without waiting: its last 100 lines, a page from a line or cursor, or its screen.",
        _take(requests.Read, "job tail from_line cursor stream attempt since until_time max_chars digest everywhere"),
        _take(requests.Look, "screen diff"),
        _take(requests.DiffQuery, "other"),
        _take(requests.FleetScope, "fleet"),
        undescribed="job until_time max_chars everywhere fleet",
    ),
    _tool(
        "search",
        _ONLY_READS,
        "Find lines in the output of all past and live jobs, or of one. Literal by default; newest job first.",
        _take(requests.Search, "pattern"),
        _ANY_JOB,
        _take(requests.Search, "where count group_by mode ignore_case context stream since until_time limit cursor"),
        _take(requests.Search, "everywhere"),
        _take(requests.FleetScope, "fleet host"),
        undescribed="pattern job count until_time everywhere fleet host",
    ),
    _tool(
        "status",
        _ONLY_READS,
        "Without job: a briefing on services, live jobs and unfixed failures; look here first after a restart. "
        "With job: its processes, ports, CPU, memory and last lines, and why it failed.",
        _ANY_JOB,
        _take(requests.Inspect, "usage stacks"),
        _take(requests.StatusQuery, "everywhere"),
        _take(requests.FleetScope, "fleet"),
        undescribed="everywhere fleet",
    ),
    _tool(
        "history",
        _ONLY_READS,
        "List past and live jobs, newest first. With job: its lifecycle events.",
        _ANY_JOB,
        _take(requests.History, "name failed crashed since until_time before limit everywhere"),
        _take(requests.EventsQuery, "after"),
        _take(requests.TestsQuery, "tests"),
        _take(requests.FleetScope, "fleet host"),
        undescribed="job name failed since until_time everywhere host",
    ),
    _tool(
        "stop",
        _ACTS,
        "End a job with its whole process tree: a signal, then KILL after grace (5 s). Its output stays.",
        _ANY_JOB,
        _take(requests.Stop, "all abandoned signal grace everywhere"),
        undescribed="job grace everywhere",
    ),
    _tool(
        "manage",
        _ACTS,
        "restart, remove, signal or resize a job; or bring the services of prockeep.toml or Procfile up or down.",
        _take(requests.Manage, "action"),
        _ANY_JOB,
        _take(requests.Signal, "signal", optional=True),
        _take(requests.Resize, "rows cols"),
        _take(requests.Remove, "force everywhere"),
        _take(requests.Up, "names"),
        _take(requests.Restart, "fresh_env until until_port until_ready max_wait"),
        undescribed="job signal everywhere until until_port until_ready max_wait",
    ),
]
