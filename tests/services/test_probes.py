import pytest

from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, free_port, is_alive, kill_supervisor, named


def test_a_health_check_restarts_and_after_waits_for_a_one_shot(client, workspace):
    (workspace / "prockeep.toml").write_text(
        '[services.migrate]\ncommand = "sleep .5; touch migrated"\n'
        '[services.api]\ncommand = "cp migrated well; sleep 60"\n'
        'after = ["migrate"]\nready = { command = "test -e well" }\n'
        'health = { command = "test -e well", interval = "100ms", failures = 2 }\n'
    )
    assert [job.state for job in client.up("api").jobs] == ["exited", "running"]
    (workspace / "well").unlink()
    eventually(lambda: (job := client.status("api").job).attempt == 2 and job.ready)
    assert [event.kind for event in client.events("api").events] == [
        "started",
        "ready",
        "unhealthy",
        "stop_requested",
        "attempt_ended",
        "started",
        "ready",
    ]


def test_a_service_that_is_never_healthy_is_a_crash_loop_with_a_cause(client, workspace):
    (workspace / "prockeep.toml").write_text(
        '[services.api]\ncommand = "sleep 60"\nbackoff = 0\n'
        'health = { command = "echo no route >&2; false", interval = "300ms", failures = 2 }\n'
    )
    client.up()
    eventually(lambda: client.job("api").crash_loop)
    assert "its health check (its command exited with code 1: no route)" in client.why("api").cause


def test_up_says_how_a_ready_command_failed(client, workspace):
    (workspace / "prockeep.toml").write_text(
        '[services.db]\ncommand = "sleep 60"\nready = { command = "pg_isreadyy", timeout = 3 }\n'
    )
    with refused("not_ready", "code 127", "pg_isreadyy: command not found"):
        client.up()


def test_another_server_on_its_port_does_not_make_a_service_ready(client, workspace):
    server = f"{PYTHON} -m http.server {(port := free_port())} --bind 127.0.0.1"
    client.start(server, until_port=port)
    (workspace / "prockeep.toml").write_text(
        f'[services.api]\ncommand = "sleep .5; exit 1"\nready = {{ http = "http://127.0.0.1:{port}/" }}\n'
    )
    with refused("not_ready", "exited with code 1"):
        client.up()


# It begins a good answer, and never finishes it.
DRIPPING_SERVER = """
import socket, sys, threading, time
def drip(connection):
    with connection:
        connection.sendall(b"HTTP/1.1 200 OK\\r\\nX: ")
        while not time.sleep(0.05):
            connection.sendall(b"x")
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    threading.Thread(target=drip, args=[listener.accept()[0]], daemon=True).start()
"""


def service(name, health):
    return f'[services.{name}]\ncommand = ["sleep", "600"]\nhealth = {{ interval = "50ms", {health} }}\n'


def test_a_timeout_covers_the_whole_check_and_hung_checks_hold_up_no_other(client, workspace):
    client.start([PYTHON, "-c", DRIPPING_SERVER, str(dripping := free_port())], until_port=dripping)
    client.start(f"{PYTHON} -m http.server {(port := free_port())} --bind 127.0.0.1", name="good", until_port=port)
    services = [service(f"hung{n}", f'http = "http://127.0.0.1:{dripping}/", timeout = 600') for n in range(12)]
    services += [service("slow", f'http = "http://127.0.0.1:{dripping}/", timeout = 1, failures = 1')]
    services += [service("well", f'http = "http://127.0.0.1:{port}/?é"')]
    (workspace / "prockeep.toml").write_text("".join(services))
    client.up()
    before = client.job("good").lines
    eventually(lambda: client.job("good").lines > before + 10 and client.job("slow").crashes)
    stops = [event.detail["by"] for event in client.events("slow").events if event.kind == "stop_requested"]
    assert ("timed out" in stops[0], client.job("well").attempt) == (True, 1)


@pytest.mark.own_home
@pytest.mark.parametrize("end", [lambda client: client.daemon("stop"), kill_supervisor])
def test_a_hung_check_command_ends_with_the_supervisor(client, workspace, end):
    (workspace / "prockeep.toml").write_text(service("api", 'command = "sleep 600 & echo $! >> pids; wait"'))
    client.up()
    pids = workspace / "pids"
    pid = int(eventually(lambda: pids.exists() and pids.read_text().split())[0])
    end(client)
    eventually(lambda: not is_alive(pid))


def test_a_check_that_times_out_leaves_no_child_of_another_session(client, daemons, workspace):
    health = 'command = "setsid sleep 600 & echo $! >> pids; wait", timeout = 1'
    (workspace / "prockeep.toml").write_text(service("api", health))
    client.up()
    pids = workspace / "pids"
    pid = int(eventually(lambda: pids.exists() and pids.read_text().split())[0])
    eventually(lambda: not is_alive(pid))


def test_a_check_that_is_ended_while_it_starts_daemons_leaves_none(client, daemons, workspace):
    health = 'command = "for n in $(seq 500); do setsid sleep 600 & echo $! >> pids; done; wait"'
    (workspace / "prockeep.toml").write_text(service("api", health))
    client.up()
    eventually(lambda: (workspace / "pids").exists())
    client.stop("api")
    eventually(lambda: not named("sleep"))
