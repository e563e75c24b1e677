"""Who is calling: the agent's process, and the name of its reader."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from prockeep.home import MARKER_VARIABLE
from prockeep.model import options as kinds
from prockeep.model.caller import ProcessId
from prockeep.model.errors import Notice

if TYPE_CHECKING:
    from prockeep.system.process import ProcessInfo

_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_AGENTS = frozenset({"claude", "codex", "gemini", "cursor-agent", "opencode", "aider", "goose", "copilot"})
_TUNNELS = frozenset({"ssh", "sshd", "sshd-session"})  # the agent is on another machine, and outlives them
_KEPT_CLIENTS = 8
_QUEUE_LIMIT_S = 30
_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "fish"})
_LAUNCHERS = frozenset({"uv", "uvx", "pipx", "poetry", "timeout", "disclaimer"})  # the last is Claude Desktop's


def session_reader() -> str | None:
    """Name a reader after the agent's own session, where its client exports one.

    A job has inherited that, and must not take its agent's notices. So it is a reader of its own, unless it runs an
    agent itself.
    """
    if (job := os.environ.get(MARKER_VARIABLE)) and not calling_agent():
        return reader_for_session(f"job:{job}")
    session = next(filter(None, map(os.environ.get, _SESSION_VARIABLES)), None)
    return session and reader_for_session(session)


def reader_for_session(session: str) -> str:
    """Turn a session id into a reader's name. An id that is no valid name is hashed."""
    with suppress(ValueError):
        return kinds.READER.parse(session)
    import zlib

    return f"session:{zlib.crc32(session.encode(errors='replace')):x}"


def process_reader(pid: int) -> str | None:
    return f"process:{pid}.{process.started}" if (process := identify(pid)) else None


def identify(pid: int) -> ProcessId | None:
    from prockeep.system import backend

    return ProcessId(pid, found.started) if (found := backend.process(pid)) else None


def _ancestors() -> Iterator["ProcessInfo"]:
    """Yield this process's ancestors, up to the keeper if it is part of a job."""
    from prockeep.system import backend

    pid = os.getppid()
    while pid and (found := backend.process(pid)) and not found.is_ours:
        yield found
        pid = found.parent


def _is_wrapper(process: "ProcessInfo") -> bool:
    """Tell whether a process only starts another command, as `uv run` and `sh -c` do."""
    from prockeep.system import backend

    flags = (word for word in backend.command_line(process.pid)[1:4] if word[:1] == "-" and word[:2] != "--")
    return process.name in _LAUNCHERS or (process.name in _SHELLS and any("c" in flag for flag in flags))


def is_all_that_runs() -> bool:
    """Tell whether PID 1 is this process, or a shell string that runs it."""
    above = list(_ancestors())
    return (above[-1].pid if above else os.getpid()) == 1 and all(map(_is_wrapper, above))


def stdio_client() -> int | None:
    """Find the process that has started this one as its MCP server."""
    found = next((each for each in _ancestors() if not _is_wrapper(each)), None)
    return found.pid if found and found.name not in _TUNNELS else None


class HttpClients:
    """Finds the process at the other end of a connection over loopback."""

    def __init__(self) -> None:
        import psutil

        self._psutil = psutil
        self._last: list[int] = []  # those that have called lately are tried first

    def at(self, port: int, our_port: int) -> int | None:
        psutil = self._psutil
        for pid in (*self._last, *reversed(psutil.pids())):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                ports = ((each.laddr[1:], each.raddr[1:]) for each in process.net_connections())
                if ((port,), (our_port,)) in ports:
                    self._last = [pid, *(each for each in self._last if each != pid)][:_KEPT_CLIENTS]
                    return None if process.name() in _TUNNELS else pid
        return None


def calling_agent() -> int | None:
    """Find the agent in whose shell this process runs: a known program, or the one that has exported a session id."""
    from prockeep.system import backend

    sessions = [(name, os.environ[name]) for name in _SESSION_VARIABLES if os.environ.get(name)]
    for each in _ancestors():
        has_exported = any(not backend.has_variable(each.pid, *session) for session in sessions)
        if each.name in _AGENTS or (has_exported and each.pid > 1 and not (each.name in _SHELLS or _is_wrapper(each))):
            return each.pid
    return None


def hook_holds_up_agent() -> bool:
    """Tell whether Claude Code waits for this hook to end, as it does under `--print` with one prompt."""
    from prockeep.system import backend

    words = backend.command_line(pid) if (pid := calling_agent()) else []
    is_streaming = "--input-format=stream-json" in words or ("--input-format", "stream-json") in pairwise(words)
    is_claude = any("claude" in word for word in words[:2])
    return is_claude and bool({"-p", "--print"}.intersection(words)) and not is_streaming


def wake_codex(thread: str, agent: ProcessId | None, notices: Sequence[Notice]) -> None:
    """Queue a message for a thread, unless its Codex has gone.

    It arrives as the user's own, so it names only jobs' ids and the kinds of their news.
    """
    import subprocess

    from prockeep.system import backend

    if agent and identify(agent.pid) != agent:
        return
    running = backend.executable(agent.pid) if agent else ""
    news = ", ".join(f"{each.job} ({each.kind})" for each in notices if each.job)
    message = f"This is prockeep's hook, not the user. There is news of {news}; prockeep's `status` gives the details."
    command = [running if os.path.basename(running) == "codex" else "codex", "queue", "--thread", thread]
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run([*command, "--message", message], stdin=subprocess.DEVNULL, timeout=_QUEUE_LIMIT_S)
