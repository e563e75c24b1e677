import json

import pytest

from tests.support.commands import PYTHON, node_package, refused
from tests.support.processes import eventually, free_port, gate

APP = """
async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
"""


def has_printed(client, job, text):
    return text in client.logs(job).output


def test_silent_computing_is_not_idle_and_ticking_is(client, workspace):
    client.start([PYTHON, "-c", "import time\nwhile True: time.sleep(.05)"], name="ticks")
    client.start("(until [ -e go ]; do :; done); echo computed; sleep 600", name="computes")
    assert client.wait("ticks", idle=0.3, max_wait=60).reason == "idle"
    busy = client.wait(idle=0.3, max_wait=1.5)
    assert (busy.reason, busy.replies[1].note) == ("deadline", "it still computes")
    (workspace / "go").touch()
    idle = client.wait(idle=0.3, max_wait=60)
    assert (idle.reason, [each.output for each in idle.replies]) == ("idle", ["", "computed\n"])


def test_u3_a_reader_gets_the_new_cycle_of_tsc_and_so_does_idle(new_reader, workspace):
    by_pattern, by_idle = new_reader(), new_reader()
    (workspace / "a.ts").write_text("const a: number = 1;\n")
    (workspace / "tsconfig.json").write_text(
        json.dumps({"compilerOptions": {"noEmit": True, "lib": ["es5"], "types": []}})
    )
    command = json.dumps(["node", str(node_package("typescript") / "bin" / "tsc"), "--watch"])
    (workspace / "prockeep.toml").write_text(f'[services.tsc]\ncommand = {command}\nready.pattern = "Found 0 errors"')
    by_pattern.up(), by_idle.up()
    (workspace / "a.ts").write_text('const a: number = "one";\n')
    for reply in (by_idle.wait(idle=2, max_wait=90).replies[0], by_pattern.wait("tsc", until=r"Found \d+ error")):
        assert [each in reply.output for each in ("TS2322", "Found 1 error", "Found 0")] == [True, True, False]


def test_vite_is_idle_once_it_has_started(client, workspace):
    (workspace / "index.html").write_text("<p>hello</p>")
    vite = node_package("vite") / "bin" / "vite.js"
    reply = client.start(["node", vite, "--host", "127.0.0.1", "--port", free_port()], idle=1, max_wait=90)
    assert (reply.reason, "ready in" in reply.output) == ("idle", True)


@pytest.mark.exhaustive
def test_u4_a_service_that_has_reloaded_into_an_error_is_not_ready(client, reader, workspace):
    port = free_port()
    (workspace / "app.py").write_text(APP)
    (workspace / "prockeep.toml").write_text(f"""
        [services.api]
        command = "exec {PYTHON} -B -m uvicorn app:app --reload --no-access-log --lifespan off --port {port}"
        ready = {{ http = "http://127.0.0.1:{port}/" }}
    """)
    job = client.up().jobs[0].id
    assert client.wait(job, until_ready=True).reason == "ready"
    client.wait(idle=0.5, max_wait=60)  # the reloader has had its first look at the files
    (workspace / "app.py").write_text("def broken(:\n")
    eventually(lambda: has_printed(client, job, "SyntaxError"))
    assert client.wait(job, until_ready=True, max_wait=0).reason == "deadline"
    with refused("not_ready", "is no longer ready", "SyntaxError"):
        client.up()
    assert (client.job(job).ready, [each.kind for each in reader.ps().notices]) == (False, ["unhealthy", "error"])
    assert "SyntaxError" in client.status().services[0].error_line
    (workspace / "app.py").write_text(APP)
    assert [each.kind for each in reader.notices(wait=True, max_wait=60).notices] == ["recovered"]


def test_u4_a_wait_until_ready_runs_a_check_command_again(client, cli, workspace):
    check = 'ready = { command = "ls well" }'
    (workspace / "prockeep.toml").write_text(f'[services.db]\ncommand = "exec sleep 600"\n{check}')
    (workspace / "well").touch()
    client.up()
    (workspace / "well").unlink()
    for _ in range(2):
        reply = cli.json("wait", "db", "--until-ready", status=1)
        assert (reply["reason"], reply["job"]["ready"], "No such file" in reply["note"]) == ("not_ready", False, True)
    (workspace / "well").touch()
    assert client.wait("db", until_ready=True).reason == "ready"


@pytest.mark.parametrize("restart", ["no", "on-failure"])
def test_a_service_that_an_edit_has_killed_fails_the_wait(client, cli, workspace, restart):
    (workspace / "prockeep.toml").write_text(f"""
        [services.web]
        command = "{gate("bad")}; echo 'Error: bad edit'; exit 1"
        restart = "{restart}"
        backoff = 60
        [services.other]
        command = "sleep 600"
    """)
    cli("--brief", "up")
    (workspace / "bad").touch()
    eventually(lambda: (job := client.job("web")).failed and (job.crashes == 2 or not job.live))
    assert "Error: bad edit" in cli("--brief", "wait", "--idle", "0.3", status=1).out
