"""The options of a job. One line here offers an option on the CLI, over MCP, in Python and in prockeep.toml."""

from dataclasses import dataclass

from prockeep.model import limits
from prockeep.model import options as kinds
from prockeep.model.options import (
    Arguments,
    BadOption,
    Offered,
    OptionGroup,
    choice,
    input_bytes,
    integer,
    option,
    option_field,
    required,
)

_NOT_A_FLAG = Offered.MCP | Offered.PYTHON  # the CLI takes it after `--`


@dataclass(frozen=True, kw_only=True)
class StoredOptions:
    """The options that become fields of a job's `Spec`, which is stored: never change a field or its default."""

    pty: bool = option_field(kinds.FLAG, "Run on a terminal: for REPLs, debuggers and prompts", False)
    rows: int = option_field(kinds.SIDE, "Terminal height", 40)
    cols: int = option_field(kinds.SIDE, "Terminal width", 120)
    timeout: float | None = option_field(kinds.DURATION, "Kill the job when an attempt has run this long", None)
    retries: int = option_field(integer(0, 1_000_000), "Extra attempts after a failure", 0)
    repeat: int = option_field(integer(1, limits.MAX_REPEATS), "Run N times; count failures by test", 1)
    backoff: float = option_field(kinds.FACTOR, "With 2, retries wait 1, 2, 4, … seconds", 2.0)
    max_backoff: float = option_field(kinds.DURATION, "The longest wait between attempts", 60.0, Offered.PYTHON)
    backoff_after_timeout: bool = option_field(kinds.FLAG, "Also wait after a timeout", True, Offered.PYTHON)
    restart: str = option_field(choice("no", "on-failure", "always"), "When to start it again", "no")
    max_memory: int | None = option_field(kinds.SIZE, "Kill the job above this memory, such as 2GB", None)
    stop_signal: str = option_field(kinds.STOP_SIGNAL, "The signal that stops it", "SIGTERM")
    stop_grace: float | None = option_field(kinds.DURATION, "Time from that to KILL; by default 5 s", None)
    stop_command: str | list[str] | None = option_field(kinds.COMMAND, "Stops it in place of the signal", None)
    stop_scope: str = option_field(choice("parents-first", "tree"), "Who is signalled", "parents-first")
    mask: bool | None = option_field(kinds.FLAG, "Keep secrets out of the history; on by default", None)
    notice_errors: bool = option_field(kinds.FLAG, "Tell of errors that it prints while it lives on", True)
    ignore_errors: list[str] | None = option_field(kinds.REGEXES, "A regex for errors that need no notice", None)
    queue: str | None = option_field(kinds.NAME, "Take turns with other jobs in this queue", None)
    owner: str | None = option_field(kinds.TEXT, "A tag by which history finds the job", None, Offered.PYTHON)


class JobOptions(Arguments):
    """All options of a job. Those that are declared here are resolved, or acted on, when the job is made."""

    command = required(kinds.COMMAND, "A shell string; with args, a program that meets no shell", _NOT_A_FLAG)
    args = option(kinds.WORDS, "The program's arguments", None, _NOT_A_FLAG)
    name = option(kinds.NAME, "A name; a live job with this name and command is reused", None)
    cwd = option(kinds.PATH, "Working directory", None)
    env = option(kinds.ENVIRONMENT, "KEY=VALUE, added to the caller's environment", None)
    env_file = option(kinds.PATHS, "A dotenv file to load", list[str]())
    stored = OptionGroup(StoredOptions)
    after = option(kinds.JOBS, "Jobs that must exit 0 first", list[str]())
    replace = option(kinds.FLAG, "Stop the name's holder first", False)
    tied_to = option(kinds.PROCESS, "Stop the job when this process ends: a PID, or client", None)

    def check(self) -> None:
        if (stored := self.stored).retries and stored.restart != "no":
            raise BadOption("retries", "retries and restart do not go together", "keep one of them")
        if stored.repeat > 1 and (stored.retries or stored.restart != "no"):
            raise BadOption("repeat", "repeat does not go with retries or restart", "keep one of them")
        words = [self.command] if isinstance(self.command, str) else self.command
        size = sum(len(input_bytes(word)) for word in [*words, *(self.args or [])])
        limits.check_size("the command in bytes", size, limits.MAX_COMMAND_BYTES, "put it in a script")
