"""Make a small home with one of everything that a release stores, for later releases to open in their tests.

Usage: python scripts/make_fixture_home.py FOLDER
"""

import os
import signal
import sys
import time
from pathlib import Path

from prockeep import Client


def fill(client: Client) -> None:
    client.run("echo out; echo err >&2; printf 'a\\377b'; exit 3", name="exited", env={"GIVEN": "value"})
    client.run("kill -KILL $$", name="killed")
    client.run("sleep 60", name="timed-out", timeout=0.05)
    client.run(["no-such-program"], name="failed")
    client.run("echo try; exit 1", name="retried", retries=1)
    client.run("printf '\\033[1mbold\\033[0m'", name="terminal", pty=True)
    client.run("seq -f 'request %g done' 40000", name="large")
    client.stop(client.start("sleep 60", name="stopped").job.id)


def leave_a_spool(client: Client) -> None:
    """A job that ends with no supervisor leaves its outcome and its last output in its keeper's files."""
    script = "trap 'echo with no supervisor; exit 4' USR1; echo before; while :; do sleep .02; done"
    job = client.start(script, name="spooled", until="before").job
    client.export(Path(client.home, "export.db"))
    client.daemon("stop")
    assert job.pid
    os.kill(job.pid, signal.SIGUSR1)
    while b'"done": true' not in Path(client.home, "live", f"{job.id}.1", "report").read_bytes():
        time.sleep(0.02)


if __name__ == "__main__":
    home = os.path.abspath(sys.argv[1])
    os.chdir("/")
    client = Client(home, "/fixture")
    client.daemon("start")
    os.environ.clear()  # a live job's file holds its environment
    os.environ["PATH"] = os.defpath
    fill(client)
    leave_a_spool(client)
