"""What dev servers cost while they print all day, and an agent beside them makes a call every five seconds."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from bench.logs import write_log
from bench.measuring import bytes_written, cpu_s, own_processes, row, scratch_client
from bench.peers import PEERS, found, supervisord
from prockeep import Client
from tests.support.secret_corpus import usual_variables

_JOBS = 10
_WARM_UP_S = 5
_MEASURED_S = 60
_CALL_EVERY_S = 5
_SERVER = """
import itertools, os, sys, time
began = time.monotonic()
for count, line in enumerate(itertools.cycle(open(sys.argv[1], "rb").readlines())):
    time.sleep(max(0, began + count / 100 - time.monotonic()))
    os.write(1, line)
"""


def _costs(processes: list[psutil.Process], call: Callable[[], object] = lambda: None) -> tuple[float, float]:
    """The share of a core, and the bytes written each second."""
    time.sleep(_WARM_UP_S)
    before = cpu_s(processes), bytes_written(processes)
    ends_at = time.monotonic() + _MEASURED_S
    while (left := ends_at - time.monotonic()) > 0:
        call()
        time.sleep(min(left, _CALL_EVERY_S))
    return (cpu_s(processes) - before[0]) / _MEASURED_S, (bytes_written(processes) - before[1]) / _MEASURED_S


def chatty(folder: Path) -> None:
    if not found("supervisord"):
        return row(f"Chatty servers: skipped, supervisord is not installed ({PEERS['supervisord'][1]})", "")
    (server := folder / "server.py").write_text(_SERVER)
    (script := folder / "job.sh").write_text(f"exec {sys.executable} {server} {write_log(folder / 'log', 2_000_000)}")
    with supervisord(folder, script, copies=_JOBS) as peer:
        peer.start(script)
        their_cpu, their_bytes = _costs([psutil.Process(int((folder / "s.pid").read_text()))])
    for pty, what in ((False, f"{_JOBS} jobs that each print 100 lines a second"), (True, "The same on terminals")):
        with scratch_client() as client:
            for _ in range(_JOBS):
                client.start(["sh", script], pty=pty, env=usual_variables())
            cpu, written = _costs(own_processes(client), Client(client.home, reader="agent").notices)
        row(f"{what}: CPU", f"{cpu:.1%}", f"supervisord: {their_cpu:.1%}", f"{cpu / their_cpu:.1f}x")
        rates = (f"{each / 1000:,.0f} KB/s" for each in (written, their_bytes))
        row(f"{what}: bytes written", next(rates), f"supervisord: {next(rates)}", f"{written / their_bytes:.1f}x")
    return None
