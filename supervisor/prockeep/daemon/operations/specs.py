"""From a caller's options to what a job is started with."""

import asyncio
import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from prockeep.config.commands import shell_command
from prockeep.config.env_files import EnvReader, UnreadPipe, Variables
from prockeep.config.files import MAX_FILE_BYTES, bad_config, unreadable
from prockeep.config.project_env import env_files_of
from prockeep.config.settings import Settings
from prockeep.daemon.call import Call
from prockeep.daemon.keepers import orders
from prockeep.daemon.runtime.deadline import Deadline
from prockeep.home import expand_user
from prockeep.model.caller import HOOK_VARIABLE, Inherited
from prockeep.model.errors import READER_VARIABLE, ProckeepError, quoted, unknown_tilde
from prockeep.model.job_options import JobOptions
from prockeep.model.jobs import NOT_FOUND
from prockeep.model.record import Spec
from prockeep.text.patterns import compile_pattern
from prockeep.text.printable import shortened

_TERM = "xterm-256color"
_OWN_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")

T = TypeVar("T")

_LIMIT_S = 10.0  # a person may first have to unlock the password manager
_OVERTIME_S = 1.0
_turns = WeakValueDictionary[tuple[int, int], asyncio.Lock]()  # two readers at once would each get a part


def make_spec(options: JobOptions, call: Call, workspace: str, base: str) -> Spec:
    """Turn checked options into a spec. Relative paths start at `base`."""
    stored, given = options.stored, _path(call, base, options.cwd or ".")
    for regex in stored.ignore_errors or ():
        compile_pattern(regex)
    cwd = os.path.normpath(given) if call.caller.root else os.path.realpath(given)  # our links may not be the caller's
    return Spec(
        command=shell_command(options.command, options.args),
        cwd=cwd,
        cwd_link=None if cwd == os.path.normpath(given) else given,
        workspace=workspace,
        name=options.name,
        env=options.env or {},
        env_files=[_path(call, base, path) for path in options.env_file],
        **vars(replace(stored, timeout=stored.timeout or None)),
    )


def _path(call: Call, base: str, path: str) -> str:
    if (expanded := expand_user(path, call.inherited.environment)) is None:
        raise unknown_tilde(path)
    return os.path.join(base, expanded)


def inherit(spec: Spec, call: Call, settings: Settings) -> Inherited:
    """Work out the job's environment from its caller's. A missing directory or env file is refused."""
    caller, root = call.inherited, call.caller.root
    if not os.path.isdir(root + (cwd := spec.cwd_link or spec.cwd)):
        raise ProckeepError(
            "not_found", f"there is no directory {shortened(cwd, 300)}", "create it, or give another cwd"
        )
    environment = caller.environment | settings.environment | {"PWD": spec.cwd}
    environment.pop(READER_VARIABLE, None)  # or a job that calls prockeep would use up its starter's notices
    if HOOK_VARIABLE in environment:  # what a hook starts is no hook
        environment = {name: value for name, value in environment.items() if not name.startswith(HOOK_VARIABLE)}
    if spec.pty:  # the caller's own terminal is another one
        environment = {name: value for name, value in environment.items() if name not in ("COLUMNS", "LINES")}
        environment["TERM"] = settings.environment.get("TERM", _TERM)
    inherited = with_env_files(spec, replace(caller, environment=environment), call.env_files, root)
    orders.check_size(spec.command, inherited.environment)
    return inherited


def with_env_files(spec: Spec, inherited: Inherited, reader: EnvReader, root: str = "") -> Inherited:
    """Add a job's env files and its own variables to an environment, in place of any that were added before."""
    base = inherited.from_caller
    added = variables_from_files(spec, base, reader, root).values | spec.env
    return replace(inherited, environment=base | added, shadowed={name: base.get(name) for name in added})


def variables_from_files(spec: Spec, environment: Mapping[str, str], reader: EnvReader, root: str) -> Variables:
    paths = env_files_of(spec, environment, reader).exported
    for path in paths:
        if _OWN_DESCRIPTOR.fullmatch(path):
            message = f"the env file {path} is a descriptor of the caller, which the supervisor cannot read"
            raise ProckeepError("not_found", message, "give a file, or a named pipe")
        if not os.path.exists(root + path):
            message = f"there is no env file {shortened(path, 300)}"
            raise ProckeepError("not_found", message, "create it, or leave it out")
    return reader.load([root + path for path in paths], environment, spec.env)


def check_program(spec: Spec, inherited: Inherited, root: str) -> None:
    """Reject a missing program before a running job is stopped to make way for it."""
    program = root + os.path.join(spec.cwd, spec.command[0]) if "/" in spec.command[0] else spec.command[0]
    folders = (root + os.path.join(spec.cwd, folder) for folder in os.get_exec_path(inherited.environment))
    if not shutil.which(program, path=os.pathsep.join(folders)):
        message = f"{NOT_FOUND}: {quoted(spec.command[0])}"
        raise ProckeepError("not_found", message, "check its name and PATH; the running job was left alone")


async def with_pipes(reader: EnvReader, deadline: Deadline, work: Callable[[], Awaitable[T]]) -> T:
    """Do work that reads env files before it changes anything, and begin it again for each pipe that it meets."""
    while True:
        try:
            return await work()
        except UnreadPipe as pipe:
            reader.feed(pipe, await _content(pipe, min(_LIMIT_S, deadline.allowance(_OVERTIME_S))))


async def _content(pipe: UnreadPipe, seconds: float) -> bytes:
    try:
        async with asyncio.timeout(seconds), _turns.setdefault(pipe.identity, asyncio.Lock()):
            return await _read(pipe.path)
    except TimeoutError:
        problem = f"it is a named pipe, and nothing finished writing to it within {seconds:.0f} s"
        raise bad_config(pipe.path, "", problem, "start or unlock the program that fills it, and try again") from None
    except OSError as error:
        raise unreadable(pipe.path, error) from None


async def _read(path: str) -> bytes:
    stream = asyncio.StreamReader()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
        connect = asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream), file)
        with closing((await connect)[0]):
            try:
                return await stream.readexactly(MAX_FILE_BYTES + 1)
            except asyncio.IncompleteReadError as whole:
                return whole.partial
