import re
from pathlib import Path

import pytest

from tests.support.commands import PYTHON
from tests.support.processes import eventually
from tests.support.systems import IS_PORTABLE

DEADLOCK = "import threading\nlock = threading.Lock()\nlock.acquire()\nprint('up', flush=True)\nlock.acquire()\n"
WAITS = {
    "a lock": DEADLOCK,
    "a lock on a file": "import fcntl\na, b = open('f', 'w'), open('f')\nfcntl.flock(a, 2)\nfcntl.flock(b, 2)",
    "a socket": "import socket\na, b = socket.socketpair()\na.recv(1)",
    "a connection": "import socket\nsocket.create_server(('127.0.0.1', 0)).accept()",
    "a pipe": "import os\nos.read(os.pipe()[0], 1)",
    "an event": "import asyncio\nasyncio.run(asyncio.Event().wait())",
    "a timer": "import time\ntime.sleep(600)",
    "input": "input()",
}


def at_deadline(client, job, holds):
    return eventually(lambda: holds(found := client.wait(job, max_wait=0.01).activity) and found)


def test_a_deadline_says_what_the_job_waits_for(client):
    jobs = {name: client.start([PYTHON, "-c", source]).job.id for name, source in WAITS.items()}
    for name, job in jobs.items():
        client.wait(job, idle=0.1)
        found = at_deadline(client, job, lambda each: not each.is_computing)
        assert (found.waits_for, found.child) == (None if IS_PORTABLE else name, None)
        assert found.silent_s > 0


def test_a_deadline_tells_computing_from_a_pause(client):
    job = client.start("while :; do :; done").job.id
    assert client.wait(job, max_wait=0.01).activity.is_computing
    client.signal(job, "STOP")
    assert not at_deadline(client, job, lambda each: each.is_paused and not each.cpu_percent).is_computing


@pytest.mark.skipif(IS_PORTABLE, reason="only Linux shows a thread's system call")
def test_l6_a_deadlock_is_named_with_the_way_to_its_stacks(cli, client, brief_mcp):
    Path("hang.py").write_text(DEADLOCK)
    job = client.start(f"{PYTHON} hang.py | cat", until="up").job.id
    at_deadline(client, job, lambda each: each.silent_s > 0.5)
    words = r"silent for [\d.]+m?s, no CPU, waits for its child python\S* \(PID \d+\), which waits for a lock"
    advice = f"`prockeep stacks {job}` shows where it is"
    assert re.search(f"{words}; {advice}", cli("--brief", "wait", job, "--max-wait", "0.1", status=124).out)
    assert re.search(f"{words}; {advice}", cli("wait", job, "--max-wait", "0.1", status=124).err)
    assert re.search(words, cli("--brief", "why", job).out)
    assert f"`status` with `job={job}` and `stacks`" in brief_mcp.text("wait", job=job, max_wait=0.1)
    assert client.wait([job], max_wait=0.1).replies[0].activity.waits_for == "a lock"
