import gzip
import io
import multiprocessing
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from prockeep import Client
from tests.support.commands import refused
from tests.support.processes import eventually, gate


def test_a_callback_that_raises_gets_no_more_output_and_the_job_runs_to_its_end(client):
    pieces = []

    def take_one(stream, data):
        pieces.append(data)
        raise LookupError

    with pytest.raises(LookupError):
        client.run("seq 1000000; exit 5", name="a", on_output=take_one)
    assert (len(pieces), client.job("a").exit_code, client.job("a").lines) == (1, 5, 1_000_000)


def test_a_short_run_gives_the_same_reply_with_or_without_a_caller_in_the_loop(client):
    for command in ("true", "printf a; printf b >&2; exit 3", ["no-such-program"]):
        pieces = []
        plain, attended = client.run(command), client.run(command, on_output=lambda _, data, to=pieces: to.append(data))
        assert (attended.reason, attended.job.exit_status) == ("ended", plain.job.exit_status)
        assert (attended.output, b"".join(pieces).decode()) == (plain.output, plain.output.replace("\n", ""))


@pytest.mark.parametrize("mode", ["rb", "r"])
def test_a_file_is_read_from_where_it_stands_and_keeps_the_rest(client, workspace, mode):
    (workspace / "rows").write_text("a\nb\nc\n")
    with open("rows", mode) as rows:
        if mode == "rb":
            assert rows.readline() == b"a\n"
        assert client.run("read x; echo $x", stdin=rows).output == {"rb": "b\n", "r": "a\n"}[mode]
        assert rows.read() == {"rb": b"c\n", "r": "b\nc\n"}[mode]


@pytest.mark.parametrize("is_text", [False, True])
def test_what_a_file_object_has_read_ahead_reaches_the_job(client, is_text):
    with subprocess.Popen(["seq", "3"], stdout=subprocess.PIPE, text=is_text) as writer:
        assert client.run("true", stdin=writer.stdout).job.exit_code == 0
        assert int(writer.stdout.readline()) == 1
        assert client.run("cat", stdin=writer.stdout).output == "2\n3\n"


def test_each_attempt_gets_all_of_a_file_object(client, workspace):
    (workspace / "rows.gz").write_bytes(gzip.compress(b"row\n" * 100_000))
    seen = []
    with gzip.open("rows.gz") as rows:
        watching = {"on_attempt": seen.append, "on_output": lambda _, data: seen.append(data.strip())}
        client.run("wc -l; exit 1", stdin=rows, retries=1, **watching)
    assert seen == [1, b"100000", 2, b"100000"]


def test_input_that_cannot_be_read_stops_the_job_before_it_sees_an_end(client, workspace):
    with pytest.raises(EOFError):
        client.run(
            "cat >/dev/null; touch done",
            name="a",
            stdin=gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(os.urandom(200_000))[:-9000])),
        )
    assert (client.job("a").state, (workspace / "done").exists()) == ("stopped", False)


def test_a_job_that_was_given_text_is_restarted_only_while_it_has_that(client):
    job = client.run(f"cat; {gate()}", stdin="text\n", until="text").job
    assert client.restart(job.id, until="text").reason == "matched"
    client.stop(job.id)
    with refused("input_missing", "text"):
        client.restart(job.id)


def test_a_job_with_no_input_reads_dev_null(client):
    assert client.run("test -c /dev/stdin").job.exit_code == 0


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_json_value_does_not_depend_on_retention(client, configure, workspace, brief_mcp):
    configure('[retention]\nmax_job_size = "100kB"\n')
    ids = [os.urandom(8).hex() for _ in range(30_000)]
    (workspace / "report").write_text("[\n" + ",\n".join(f'{{"id": "{each}"}}' for each in ids) + "\n]\n")
    reply = client.run("cat report", schema={"type": "array"})
    assert (reply.dropped_bytes > 0, reply.schema_valid, [each["id"] for each in reply.parsed_json]) == (
        True,
        True,
        ids,
    )
    assert "so no JSON was taken" in brief_mcp.text("run", command="cat report", extract_json=True)


def test_runs_leave_no_descriptor_or_thread_behind(client):
    def run():
        client.run("cat; sleep 60", stdin=io.BytesIO(b"up\n"), until="up", on_output=lambda *_: None)
        client.run(["no-such-program"], stdin=io.BytesIO(b"up\n"), on_output=lambda *_: None)

    def held():
        return psutil.Process().num_fds(), threading.active_count()

    before = held()
    for _ in range(3):
        run()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


@pytest.mark.parametrize("options", [{"stdout": "file"}, {"pass_fds": [1]}, {"pass_fds": [999]}, {"closed_fds": 1}])
def test_a_bad_descriptor_runs_nothing(client, options):
    with refused("bad_argument"):
        client.run("true", **options)
    assert client.history().jobs == []


@pytest.mark.own_home
@pytest.mark.parametrize(
    "is_over",
    [
        lambda client, command: client.job("a").state == "exited",
        lambda client, command: client.ps().jobs == [],
        lambda client, command: client.run(command, name="a").job.exit_code == 7,
    ],
    ids=["job", "ps", "run"],
)
def test_a_pipeline_does_not_wait_for_the_store_and_no_later_call_finds_its_job_running(client, is_over):
    supervisor = client.daemon("start").pid
    command = f"[ -e again ] && exit 7; touch again; {gate()}; yes | head -c 150000000; exit 3"

    def hold_the_store_back(job):
        def resume():
            try:
                eventually(lambda: not psutil.pid_exists(job.pid))
            finally:
                os.kill(supervisor, signal.SIGCONT)

        os.kill(supervisor, signal.SIGSTOP)
        threading.Thread(target=resume).start()
        Path("go").touch()

    with open(os.devnull, "wb") as sink:
        reply = client.run(command, name="a", stdout=sink.fileno(), on_start=hold_the_store_back)
    assert (reply.job.state, reply.job.exit_code, "still being stored" in reply.note) == ("exited", 3, True)
    assert is_over(client, command)
    stored = client.wait(reply.job.id)
    assert (stored.job.state, stored.job.exit_code, stored.job.lines, stored.dropped_bytes) == (
        "exited",
        3,
        75_000_000,
        0,
    )


def test_closing_the_client_ends_a_run_whose_reader_is_stalled(client):
    reading, writing = os.pipe()
    with Client() as own, ThreadPoolExecutor(1) as thread, open(writing), open(reading):
        run = thread.submit(own.run, "head -c 100000 /dev/zero", name="a", stdout=writing)
        eventually(lambda: [job for job in client.history().jobs if not job.live])
        own.close()
        with refused("cancelled"):
            run.result()


def test_a_fork_during_a_run_does_not_hold_it(client):
    reading, writing = os.pipe()
    child = multiprocessing.get_context("fork").Process(target=lambda: (os.close(writing), signal.pause()))

    def fork_and_end_input(job):
        child.start()
        os.close(writing)

    try:
        with open(reading, "rb") as pipe:
            reply = client.run("cat", stdin=SimpleNamespace(read=pipe.read), on_start=fork_and_end_input, max_wait=30)
    finally:
        child.kill()
        child.join()
    assert reply.job.exit_code == 0


def test_a_run_reports_its_own_end_if_another_caller_restarts_its_job(client):
    def restart_once_it_has_ended(job):
        Path("go").touch()
        client.wait(job.id)
        client.restart(job.id, until="never")

    pieces, command = [], f"{gate()}; echo up; [ -e again ] || {{ touch again; exit 3; }}"
    job = client.run(command, on_start=restart_once_it_has_ended, on_output=lambda _, data: pieces.append(data)).job
    assert (job.attempt, job.exit_code, pieces) == (1, 3, [b"up\n"])
