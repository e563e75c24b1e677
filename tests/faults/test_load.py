import json
import os
import stat
import subprocess
from functools import partial

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep import Client
from prockeep.builds import own_build
from prockeep.daemon.output.spool_reader import read_spool
from prockeep.home import connect_to
from prockeep.keeper.spool import HEADER, OPENINGS, Mark, framing
from prockeep.model.caller import Caller
from prockeep.model.protocol import Envelope
from prockeep.model.requests import BY_OP
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, marked

IS_LONG = bool(os.environ.get("PROCKEEP_LONG"))


@pytest.mark.own_home
def test_a_job_that_forks_while_it_is_stopped(client, daemons):
    script = "trap 'for i in $(seq 500); do (setsid sleep 61 &); done' TERM; echo up; while :; do sleep .05; done"
    client.stop(client.start(script, until="up").job.id, grace=0.5)
    assert [each for each in marked() if not each.name().startswith(("prockeep", "python"))] == []


@pytest.mark.own_home
def test_calls_are_answered_beside_yes_and_a_follower_that_never_reads(client, cli, configure):
    configure('[retention]\nmax_job_size = "20MB"\n')
    flood = client.start(["yes"], until="y").job.id
    cli.spawn("logs", "-f", flood)
    assert [client.run(f"echo {number}").output for number in range(10)] == [f"{number}\n" for number in range(10)]
    assert client.wait(flood, until="never", max_wait=0.3).reason == "deadline"
    assert client.stop(flood).jobs[0].state == "stopped"
    assert psutil.Process(client.daemon().pid).memory_info().rss < 200_000_000


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_many_live_jobs_under_a_low_limit_of_open_files(client):
    jobs, limit = (500, 1024) if IS_LONG else (100, 64)
    subprocess.run(["sh", "-c", f"ulimit -Sn {limit}; prockeep daemon start"], check=True, capture_output=True)
    for _ in range(jobs):
        client.start(["sleep", "600"])
    assert [job.state for job in client.stop(all=True).jobs] == ["stopped"] * jobs


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_short_jobs_leave_no_descriptors_zombies_or_memory(client, home):
    def after(jobs):
        for number in range(jobs):
            assert client.run(["echo", str(number)], pty=number % 10 == 0).output == f"{number}\n"
        eventually(lambda: os.listdir(home / "live") == [])
        supervisor = psutil.Process(client.daemon().pid)
        eventually(lambda: len(supervisor.children(recursive=True)) == 2)  # the fork server and the spare keeper
        return supervisor.num_fds(), supervisor.memory_info().rss

    before, later = after(1000 if IS_LONG else 100), after(10_000 if IS_LONG else 300)
    print(f"\ndescriptors and bytes: {before}, then {later}")
    assert later[0] <= before[0] + 6  # a thread opens the database on its first query
    assert later[1] <= before[1] + 8_000_000


def ask(home, line):
    with connect_to(str(home / "supervisor.sock"), 30) as connection:
        connection.sendall(line + b"\n")
        return json.loads(connection.makefile().read())


def test_the_socket_refuses_what_is_no_request(home):
    valid = json.loads(Envelope("ps", "id", {}, Caller("/")).encode(own_build()))
    values = st.none() | st.integers() | st.text(max_size=5) | st.lists(st.integers(), max_size=2) | st.just({"a": 1})
    fields = st.sampled_from(["op", "id", "arguments", "caller", "elapsed", "choices"])
    altered = st.dictionaries(fields, values, min_size=1).filter(lambda each: str(each.get("op")) not in BY_OP)

    @settings(max_examples=200)
    @given(
        st.binary(max_size=40).map(lambda data: data.replace(b"\n", b""))
        | altered.map(lambda each: json.dumps(valid | each).encode())
    )
    def check(line):
        answer = ask(home, line)
        assert "result" in answer or answer["error"]["code"] == "bad_argument"

    check()
    assert ask(home, b"[" * 100_000)["error"]["code"] == "bad_argument"


def test_reading_any_spool_reaches_its_end(tmp_path):
    (folder := tmp_path / "live" / "j1.1").mkdir(parents=True)
    versions = st.sampled_from(list(OPENINGS))
    frames = st.sampled_from([partial(framing, 1), lambda payload: HEADER.pack(OPENINGS[1], 1, 0, len(payload))])
    record = st.builds(lambda frame, payload: frame(payload) + payload, frames, st.binary(max_size=9))

    @given(st.lists(record | st.binary(max_size=20) | versions.map(OPENINGS.get), min_size=1).map(b"".join))
    def check(data):
        (folder / "spool.0").write_bytes(data)
        ends = [0] + [entry.end for entry in read_spool(str(folder), 0, len(data), Mark())]
        assert (ends, ends[-1]) == (sorted(set(ends)), len(data))

    check()


@pytest.mark.own_home
def test_a_home_of_any_depth_belongs_to_its_user_alone(home):
    deep = home / ("d" * 120) / ("e" * 120)
    deep.mkdir(parents=True, mode=0o755)
    client = Client(deep)
    try:
        assert client.send(client.start(["cat"]).job.id, "hi").output == "hi\n"
        client.daemon("stop")
        client.stop("j1")
        client.start("echo hi; sleep 60", until="hi")
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (deep, *deep.rglob("*"))} == {0}
    finally:
        client.stop(all=True)
        client.daemon("stop")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as a second user")
def test_a_second_user_is_refused_even_with_the_socket_in_hand(client, home, tmp_path):
    program = (
        "import os, socket, sys; os.chdir(sys.argv[1]); os.setuid(65534)\n"
        "s = socket.socket(socket.AF_UNIX); s.connect('open.sock'); print(s.recv(999))"
    )
    client.ps()
    (public := tmp_path / "public").mkdir(mode=0o755)
    os.link(home / "supervisor.sock", public / "open.sock")
    os.chmod(public / "open.sock", 0o666)
    assert "forbidden" in subprocess.run([PYTHON, "-c", program, public], capture_output=True, text=True).stdout
    os.chmod(public / "open.sock", 0o600)
    os.chown(public, 65534, 65534)
    with refused("forbidden"):
        Client(public).ps()
