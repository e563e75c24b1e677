"""What an adapter makes of a hook's payload."""

import os
import stat
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

Payload = Mapping[str, Any]

PROBE = "ProckeepProbe"  # the event by which `doctor` tries a hook
MOST_BYTES = 64 << 20  # of one command's output; of more, the two ends are kept
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, ValueError)


class Missing(NamedTuple):
    """Output that the client has left out."""

    least_bytes: int = 1


Output = Sequence[bytes | Missing]


class ShellCommand(NamedTuple):
    """A command that has ended. Whatever the client does not say is None."""

    id: str  # the same if the client tells of it twice
    text: str
    cwd: str
    output: Output
    exit_code: int | None = None
    signal: int | None = None
    duration_s: float | None = None
    seen: str | None = None  # what the model got, if that was not all
    has_just_ended: bool = True


class OutputFiles(Protocol):
    """The files to which a client has its commands print, kept open so that it cannot delete them too soon."""

    def watch(self, folder: str) -> None: ...

    def take(self, folder: str, start: bytes, further: bytes) -> Output | None:
        """Give the one file that has this start and holds a further text, and forget it."""

    def forget(self, folder: str, content: bytes) -> None:
        """Forget the file of a command whose output has come in another way, or it could pass for a later one's."""


class Adapter:
    """One client's hooks. The supervisor has an instance for each conversation, and calls it on a thread."""

    title: ClassVar[str]
    shell_tool: ClassVar[str]
    after_command: ClassVar[tuple[str, ...]]  # the events of its shell tool
    other_events: ClassVar[tuple[str, ...]] = ("SessionStart",)
    timeout_unit_s: ClassVar[float] = 1.0
    plugin: ClassVar[str] = ""  # a file of this package, for a client that loads a plugin in place of a table of hooks
    has_background_hooks: ClassVar[bool] = False  # such a hook may run for long, and wakes the agent as it ends
    remark: ClassVar[str] = ""  # for whoever sets the hooks up

    def __init__(self, files: OutputFiles) -> None:
        self._files = files

    @staticmethod
    def hooks_file() -> str:
        """Name the file of its hooks. That is in the workspace, unless the path is absolute or starts with ~."""
        raise NotImplementedError

    @classmethod
    def events(cls) -> tuple[str, ...]:
        return *cls.after_command, *cls.other_events

    def ended(self, payload: Payload, environment: Mapping[str, str]) -> list[ShellCommand]:
        """List the commands whose end a payload tells of. An unknown shape raises one of `SHAPE_ERRORS`."""
        commands = self._commands(payload, environment)
        if any("\0" in each.text + each.cwd for each in commands):  # the sum fails unless both are text
            raise ValueError("a command or its directory holds a NUL")
        return commands

    def _commands(self, payload: Payload, environment: Mapping[str, str]) -> list[ShellCommand]:
        return [self._command(payload)] if self._is_after_command(payload) else []

    def _is_after_command(self, payload: Payload) -> bool:
        return payload["hook_event_name"] in self.after_command and payload["tool_name"] == self.shell_tool

    def _command(self, payload: Payload) -> ShellCommand:
        raise NotImplementedError


def as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def as_lines(text: str) -> bytes:
    """Give back the last newline, which a client has trimmed."""
    return as_bytes(text.removesuffix("\n") + "\n") if text else b""


def as_code(value: object) -> int | None:
    return value if type(value) is int and 0 <= value <= 255 else None


def read_file(path: str, most_bytes: int = MOST_BYTES) -> Output | None:
    """Read a regular file. None if there is no such one."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return read_descriptor(file.fileno(), most_bytes) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except (OSError, ValueError):
        return None


def read_descriptor(descriptor: int, most_bytes: int = MOST_BYTES) -> Output:
    size, half = os.fstat(descriptor).st_size, most_bytes // 2
    if size <= most_bytes:
        return [os.pread(descriptor, size, 0)]
    return [os.pread(descriptor, half, 0), Missing(size - 2 * half), os.pread(descriptor, half, size - half)]
