"""Other supervisors, each on a private socket. A peer yields a function that starts a shell command."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.measuring import BIN

quietly = partial(subprocess.run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, stdin=subprocess.DEVNULL)


class Peer(NamedTuple):
    start: Callable[[Path], object]  # runs this script
    listing: list[str]


@contextmanager
def _serving(command: list[str], is_up: list[str]) -> Iterator[None]:
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, stdin=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None and quietly(is_up).returncode:
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


@contextmanager
def supervisord(folder: Path, script: Path, copies: int = 1) -> Iterator[Peer]:
    (config := folder / "supervisord.conf").write_text(
        f"[supervisord]\nnodaemon=true\nlogfile={folder}/s.log\npidfile={folder}/s.pid\nchildlogdir={folder}\n"
        f"[unix_http_server]\nfile={folder}/s.sock\n[supervisorctl]\nserverurl=unix://{folder}/s.sock\n"
        "[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        f"[program:job]\ncommand=sh {script}\nautostart=false\nautorestart=false\nstartsecs=0\n"
        f"stdout_logfile_maxbytes=0\nnumprocs={copies}\nprocess_name=%(process_num)d\n"
    )
    control = [found("supervisorctl"), "-c", str(config)]
    with _serving([found("supervisord"), "-c", str(config)], [*control, "pid"]):
        yield Peer(lambda _: quietly([*control, "restart", "job:*"]), [*control, "status"])


@contextmanager
def pueue(folder: Path, script: Path) -> Iterator[Peer]:
    (config := folder / "pueue.yml").write_text(
        f"shared:\n  pueue_directory: {folder}\n  runtime_directory: {folder}\n  unix_socket_path: {folder}/p.sock\n"
    )
    control = ["pueue", "--config", str(config)]
    with _serving(["pueued", "--config", str(config)], [*control, "status"]):
        yield Peer(lambda path: quietly([*control, "add", f"sh {path}"]), [*control, "status"])


@contextmanager
def tmux(folder: Path, script: Path) -> Iterator[Peer]:
    control = ["tmux", "-S", str(folder / "t.sock"), "-f", os.devnull]
    quietly([*control, "new-session", "-d", "sleep 3600"])
    try:
        yield Peer(lambda path: quietly([*control, "new-window", f"sh {path}"]), [*control, "list-windows"])
    finally:
        quietly([*control, "kill-server"])


def found(program: str) -> str:
    return shutil.which(program, path=f"{BIN}{os.pathsep}{os.environ['PATH']}") or ""


PEERS = {
    "supervisord": (supervisord, "PyPI: supervisor"),
    "pueue": (pueue, "conda-forge: pueue"),
    "tmux": (tmux, "Debian: tmux"),
}
