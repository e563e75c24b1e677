"""Where each file of a home lies, and how the sockets among them are reached at a path of any length."""

import os
import pwd
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

MAX_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux
DEFAULT_HOME = "~/.local/state/prockeep"
# Set in every job. It finds a tree whose keeper is gone, or that the system cannot hold together.
MARKER_VARIABLE = "PROCKEEP_JOB"


def expand_user(path: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """Put a user's folder in place of a leading `~` or `~name`. None if that folder is unknown.

    `os.path.expanduser` would leave the `~` as a folder's name, and take an empty or relative HOME as it is.
    """
    if not path.startswith("~"):
        return path
    name, slash, rest = path[1:].partition("/")
    folder = "" if name else environment.get("HOME", "")
    if not os.path.isabs(folder):
        with suppress(KeyError, ValueError):
            folder = (pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())).pw_dir
    return (folder.rstrip("/") + slash + rest or "/") if os.path.isabs(folder) else None


class Home:
    """The paths of one home. The default derives from HOME alone: MCP clients drop XDG variables and TMPDIR."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.settings = self.file("config.toml")
        self.is_default = self.path == expand_user(DEFAULT_HOME)
        if self.is_default and not os.path.exists(self.settings):
            self.settings = expand_user("~/.config/prockeep/config.toml") or self.settings
        self.database = self.file("prockeep.db")
        self.socket = self.file("supervisor.sock")
        self.lock = self.file("supervisor.lock")
        self.log = self.file("supervisor.log")
        self.stopped_marker = self.file("stopped")
        self.revivals = self.file("revivals")
        self.last_job = self.file("last-job")
        self.reserve = self.file("reserve")
        self.live = self.file("live")
        self.fork_servers = self.file("fork-servers")
        self.backups = self.file("backups")
        self.hook_failure = self.file("hook-failure")
        self.callers = self.file("callers")

    def file(self, name: str) -> str:
        return os.path.join(self.path, name)

    def database_bytes(self) -> int:
        size = 0
        for path in (self.database, f"{self.database}-wal"):
            with suppress(OSError):
                size += os.path.getsize(path)
        return size

    def job_file(self, job: int) -> str:
        return f"{self.live}/j{job}.json"

    def fork_server_socket(self, key: str) -> str:
        return f"{self.fork_servers}/{key}.sock"

    def caller_socket(self, key: str) -> str:
        return f"{self.callers}/{key}.sock"

    def attempt_folder(self, job: int, attempt: int) -> str:
        return f"{self.live}/j{job}.{attempt}"


def open_private(path: str, flags: int) -> int:
    """Open a file that only its owner may read. This fits the `opener` of `open`."""
    return os.open(path, flags, 0o600)


@contextmanager
def socket_address(path: str) -> Iterator[str]:
    """Yield a name for `path` that is short enough to bind or connect to."""
    folder, name = os.path.split(path)
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        yield path
    elif os.path.isdir("/proc/self/fd"):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{descriptor}/{name}"
        finally:
            os.close(descriptor)
    else:
        link = f"/tmp/prockeep-{os.urandom(8).hex()}"
        os.symlink(folder, link)
        try:
            yield f"{link}/{name}"
        finally:
            os.unlink(link)


def listen_at(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            listener.bind(address)
        os.chmod(path, 0o600)
        listener.listen(1024)
    except BaseException:
        listener.close()
        raise
    return listener


def listen_in_place_of(path: str) -> socket.socket:
    """Take a socket's name over, with no moment in which it leads nowhere."""
    with suppress(FileExistsError):
        os.mkdir(os.path.dirname(path), 0o700)
    listener = listen_at(draft := f"{path}.{os.urandom(4).hex()}")
    os.replace(draft, path)
    return listener


def connect_to(path: str, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        with socket_address(path) as address:
            connection.connect(address)
    except BaseException:
        connection.close()
        raise
    return connection
