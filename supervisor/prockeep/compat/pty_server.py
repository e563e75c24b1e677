"""`pty-server [CMD…]`: one program on a terminal, driven by JSON lines over a Unix socket."""

import codecs
import json
import os
import re
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

from prockeep.client.client import Client
from prockeep.compat.signals import interrupt_on_exit_signals
from prockeep.home import MAX_SOCKET_PATH, listen_at
from prockeep.model import limits
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.model.options import Arguments, option

_DEFAULT_COMMAND = ["bash", "--norc", "--noprofile"]
_BANNER_SETTLE_S, _BANNER_LIMIT_S = 0.5, 10.0
_QUIT_GRACE_S = 1.0
_SILENT_CLIENT_S = 30.0


class _Request(Arguments):
    input = option(kinds.INPUT, "What to type", "")
    settle = option(kinds.DURATION, "Silence that ends the reply", 0.3)
    timeout = option(kinds.DURATION, "The longest wait", 5.0)


class _Session:
    """The program's job, and how much of its output has been handed out."""

    def __init__(self, client: Client, job: str) -> None:
        self.has_quit = False
        self._client = client
        self._job = job
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._turn = threading.Lock()

    def answer(self, line: bytes) -> dict[str, Any]:
        try:
            message = json.loads(line)
            command = message.get("cmd")
        except (ValueError, RecursionError, AttributeError):
            return {"error": "bad request: send one JSON object on one line"}
        if command not in ("run", "drain", "quit"):
            return {"error": f"unknown cmd: {command}"}
        try:
            request = _Request({name: message.get(name) for name in _Request.options})
            with self._turn:
                if command != "drain":
                    self._type(request.input if command == "run" else "quit")
                reply = self.collect(request.settle, request.timeout)
                return self._quit(reply) if command == "quit" else reply
        except ProckeepError as error:
            return {"error": str(error)}

    def collect(self, settle: float, timeout: float) -> dict[str, Any]:
        job = self._client.wait(self._job, quiet=settle, max_wait=timeout, max_chars=1).job
        parts = []
        for data in self._client.iter_output(self._job, raw=True, offset=self._offset, on_gap=self._skip):
            self._offset += len(data)
            parts.append(self._decoder.decode(data))
        return {"output": "".join(parts) + self._decoder.decode(b"", final=not job.live), "alive": job.live}

    def stop(self) -> None:
        self._client.stop(self._job, grace=_QUIT_GRACE_S)

    def _type(self, text: str) -> None:
        try:
            self._client.feed(self._job, text if text.endswith("\n") else f"{text}\n")
        except ProckeepError as error:
            if error.code != "not_running":  # the reply's `alive` says so
                raise

    def _skip(self, job: str, size: int) -> None:
        self._offset += size

    def _quit(self, reply: dict[str, Any]) -> dict[str, Any]:
        self.has_quit = True
        self.stop()
        return reply | {"alive": False}


def _serve_one(session: _Session, connection: socket.socket) -> None:
    connection.settimeout(_SILENT_CLIENT_S)
    with connection, connection.makefile("rb") as lines, suppress(OSError):
        connection.sendall(json.dumps(session.answer(lines.readline(limits.MAX_REQUEST_BYTES))).encode() + b"\n")
    if session.has_quit:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _serve(session: _Session, program: str) -> None:
    name = f"{re.sub(r'[^A-Za-z0-9_.-]', '_', os.path.basename(program))[:30]}-{os.getpid()}.sock"
    is_too_deep = len(os.fsencode(tempfile.gettempdir())) + len(name) + 15 > MAX_SOCKET_PATH
    with (
        tempfile.TemporaryDirectory(prefix="pty-", dir="/tmp" if is_too_deep else None) as folder,
        listen_at(path := os.path.join(folder, name)) as listener,
    ):
        session.collect(_BANNER_SETTLE_S, _BANNER_LIMIT_S)
        print(path, flush=True)
        while True:
            threading.Thread(target=_serve_one, args=(session, listener.accept()[0]), daemon=True).start()


def main() -> None:
    command = sys.argv[1:]
    if command[:1] in (["-h"], ["--help"]):
        return print(__doc__)
    if command[:1] == ["--"]:
        del command[0]
    command = command or _DEFAULT_COMMAND
    client = Client(caller="pty-server", reader=False)
    try:
        job = client.start(command, pty=True).job
        if job.state == "failed_to_start":
            print(f"pty-server: {job.error}", file=sys.stderr)
            sys.exit(job.exit_status)
        session = _Session(client, job.id)
        interrupt_on_exit_signals()
        with suppress(KeyboardInterrupt):
            _serve(session, command[0])
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        session.stop()
    except ProckeepError as error:
        sys.exit(f"pty-server: {error}")
    return None
