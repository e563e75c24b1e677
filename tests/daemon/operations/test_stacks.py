import os
from pathlib import Path

import pytest

from tests.support.commands import PYTHON, need, refused

HANG = "import threading\ndef settle(lock):\n    lock.acquire()\n    print('up', flush=True)\n    lock.acquire()\n"
HANG += "settle(threading.Lock())\n"
JAVA = 'class Main { static void settle() throws Exception { System.out.println("up"); Thread.sleep(600000); }\n'
JAVA += "public static void main(String[] a) throws Exception { settle(); } }"
C = '#include <stdio.h>\n#include <unistd.h>\nvoid settle(char *key) { puts("up"); fflush(0); for (;;) pause(); }\n'
C += 'int main() { settle("s3cret"); }'


def test_the_stacks_of_python_come_from_py_spy_and_the_job_runs_on(client, cli, brief_mcp):
    need("py-spy")
    Path("hang.py").write_text(HANG)
    job = client.start(f"{PYTHON} hang.py --password=Zq81hhTT0pLw; true", until="up").job
    for text in (cli("stacks", job.id).out, brief_mcp.text("status", job=job.id, stacks=True)):
        assert ("settle (hang.py:5)" in text, "by py-spy" in text, "Zq81" in text) == (True, True, False)
    (process,) = client.stacks(job.id, max_chars=40).processes
    assert (process.stacks.count("\n"), process.note) == (1, "2 more lines need a larger max_chars")
    assert (client.job(job.id).state, client.job(job.id).pid) == ("running", job.pid)


def test_with_no_tool_it_says_what_to_install(client, monkeypatch, tmp_path):
    job = client.start([PYTHON, "-c", HANG], until="up").job.id
    monkeypatch.setenv("PATH", str(tmp_path))
    with refused("no_stacks", "pip install py-spy", "install gdb"):
        client.stacks(job)
    (tool := tmp_path / "py-spy").write_text("#!/bin/sh\necho 'Permission Denied' >&2; exit 1\n")
    os.chmod(tool, 0o755)
    with refused("no_stacks", "ptrace_scope"):
        client.stacks(job)
    client.stop(job)
    with refused("not_running"):
        client.stacks(job)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("tool", "file", "source", "command"),
    [("jcmd", "Main.java", JAVA, "java Main.java"), ("gdb", "main.c", C, "gcc -g main.c && ./a.out")],
    ids=["java", "c"],
)
def test_other_programs_get_jcmd_or_gdb(client, tool, file, source, command):
    need(tool)
    Path(file).write_text(source)
    job = client.start(command, until="up", max_wait=120).job.id
    (process,) = client.stacks(job).processes
    assert (process.tool, "settle" in process.stacks, "s3cret" in process.stacks) == (tool, True, False)
    assert not client.wait(job, max_wait=0.2).activity.is_paused
