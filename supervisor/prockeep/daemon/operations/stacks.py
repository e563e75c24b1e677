"""`stacks`: where a live job's threads are, as a debugger shows it. The job runs on."""

import asyncio
import os
import re
import shutil
import signal
from dataclasses import dataclass, replace
from typing import NamedTuple

from prockeep.daemon.call import Call
from prockeep.daemon.jobs.table import JobTable
from prockeep.daemon.keepers.errands import run_command
from prockeep.daemon.keepers.secrets import masking_finder
from prockeep.daemon.runtime.tasks import off_loop
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.results.base import joined_notes
from prockeep.model.results.runs import ProcessStacks, Stacks
from prockeep.system import backend
from prockeep.system.process import PIDS, ProcessInfo
from prockeep.text.budgets import Budget
from prockeep.text.printable import shortened

_MOST_PROCESSES = 8
_LIMIT_S = 15.0  # for one tool
_MOST_BYTES = 1 << 20
_LONGEST_PROBLEM = 200
_SHELLS = re.compile(r"(?:ba|da|z|k|fi)?sh|timeout|time|make")  # with a child, these only wait for it
_NOT_ALLOWED = re.compile(r"(?i)operation not permitted|permission denied|ptrace|requires root|task port")
_ALLOW = "it may not attach: on Linux, set kernel.yama.ptrace_scope to 0, or give a container SYS_PTRACE"


class _Tool(NamedTuple):
    program: str
    arguments: tuple[str, ...]  # with {} for the PID
    suits: str  # the name of a process's executable
    first_line: str  # of the stacks; what comes before may hold the command line
    to_install: str
    signal: int | None = None  # which it sends, and which would end a process that has no handler


# gdb runs no script of the job's, asks no server for symbols, and prints no argument, which might be a secret.
_GDB_SETTINGS = ("auto-load off", "debuginfod enabled off", "print frame-arguments none", "print address off")
_TOOLS = (
    _Tool("py-spy", ("dump", "--pid", "{}"), r"(?i)python[\d.]*t?", "Thread ", "with `pip install py-spy`"),
    _Tool("jcmd", ("{}", "Thread.print"), "java", '"', "with a JDK", signal.SIGQUIT),
    _Tool(
        "gdb",
        (
            *("-nx", "-batch", *(word for each in _GDB_SETTINGS for word in ("-iex", f"set {each}"))),
            *("-p", "{}", "-ex", "thread apply all -ascending bt 40"),
        ),
        ".*",
        r"Thread \d+ \(",
        "from your system's packages",
    ),
)


@dataclass
class StacksOperation:
    jobs: JobTable

    async def __call__(self, call: Call, request: requests.StacksQuery) -> Stacks:
        job = self.jobs.choose(call, request.job)
        await self.jobs.settled(job, call.deadline)
        record, attempt = self.jobs.record(job), self.jobs.attempt(job)
        members = await off_loop(attempt.tree.members) if attempt else []
        if not members:
            raise ProckeepError("not_running", f"{record.label} has no process now", f"see `prockeep why j{job}`")
        context = call.inherited.context
        if context and context.isolation.get(PIDS) not in (None, backend.pid_namespace()):
            message = "the caller is in a sandbox with PIDs of its own, so a debugger there cannot find the job"
            raise ProckeepError("no_stacks", message, "call from outside the sandbox")
        parents = {each.parent for each in members}
        chosen = [each for each in reversed(members) if not (each.pid in parents and _SHELLS.fullmatch(each.name))]
        found = await asyncio.gather(*(self._read(call, each) for each in chosen[:_MOST_PROCESSES]))
        finder = masking_finder(record.spec, self.jobs.inherited_of(job))
        found = [
            replace(
                each, stacks=each.stacks and finder.masked(each.stacks), note=each.note and finder.masked(each.note)
            )
            for each in found
        ]
        if not any(each.stacks for each in found):
            hint = "; ".join(dict.fromkeys(each.note or "" for each in found))
            raise ProckeepError("no_stacks", f"the stacks of {record.label} cannot be read", hint)
        fitted = _fitted(found, Budget.of(request, 2 * requests.DEFAULT_MAX_CHARS))
        return Stacks(self.jobs.show(job), fitted, len(chosen) - len(found))

    async def _read(self, call: Call, process: ProcessInfo) -> ProcessStacks:
        """Try each tool that suits a process, the best one first, and note why any has failed."""
        notes, executable = list[str](), os.path.basename(backend.executable(process.pid))
        for tool in (each for each in _TOOLS if re.fullmatch(each.suits, executable)):
            stacks, problem = await self._try(tool, call, process)
            if stacks:
                return ProcessStacks(process.pid, process.name, tool.program, stacks, "; ".join(notes) or None)
            notes.append(problem)
        return ProcessStacks(process.pid, process.name, None, None, "; ".join(notes))

    async def _try(self, tool: _Tool, call: Call, process: ProcessInfo) -> tuple[str | None, str]:
        """Run a tool as the caller's own command would run. Return the stacks, or else why there are none."""
        path = os.pathsep.join(call.caller.root + each for each in os.get_exec_path(call.inherited.environment))
        if not shutil.which(tool.program, path=path):
            return None, f"install {tool.program} {tool.to_install}"
        if backend.start_time(process.pid) != process.started:
            return None, "the process has ended"
        if tool.signal and (known := backend.dispositions(process.pid)) and tool.signal not in known.handled:
            return None, f"{tool.program} would end this process, which does not handle its signal"
        command = [tool.program, *(each.format(process.pid) for each in tool.arguments)]
        try:
            async with asyncio.timeout(_LIMIT_S):
                ran = await run_command(command, "/", call.inherited, self.jobs.keepers, _MOST_BYTES)
        except OSError as error:
            return None, f"{tool.program} {f'cannot run: {error.strerror}' if error.strerror else 'took too long'}"
        if start := re.search(f"^{tool.first_line}", ran.stdout, re.MULTILINE):
            return re.sub(r"\n\[Inferior .*|\n(?=\n)", "", ran.stdout[start.start() :]), ""
        said = " ".join((ran.stderr or ran.stdout).split())
        return (
            None,
            f"{tool.program} failed: {_ALLOW if _NOT_ALLOWED.search(said) else shortened(said, _LONGEST_PROBLEM)}",
        )


def _fitted(found: list[ProcessStacks], budget: Budget) -> list[ProcessStacks]:
    """Share a budget among the processes. Those with short stacks go first, and leave the rest."""
    fitted, room = dict[int, ProcessStacks](), budget.size
    for each in sorted(found, key=lambda each: len(each.stacks or "")):
        text, share = each.stacks or "", room // (len(found) - len(fitted))
        if budget.cost(text) > share:
            kept = text[: budget.start_of(text, share).rfind("\n") + 1]
            lines = text.count("\n") - kept.count("\n")
            each = replace(
                each, stacks=kept, note=joined_notes(each.note, f"{lines} more lines need a larger max_chars")
            )
        fitted[each.pid], room = each, room - budget.cost(each.stacks or "")
    return [fitted[each.pid] for each in found]
