import json
import os
import threading
import time
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from tests.support.commands import need, refused
from tests.support.fleet import Answer, Collector, own_certificate, set_fleet
from tests.support.processes import eventually, files_holding, free_port, gate, kill_supervisor, named
from tests.support.secrets import KEY, KEY_LINES, SECRET, TOKEN
from tests.support.stores import ask_database, overwrite_page

pytestmark = pytest.mark.own_home

ERROR, INFO = 17, 9


@pytest.fixture
def collector(home):
    with Collector() as collector:
        set_fleet(home, otlp=collector.address, host="build-3", output="all")
        yield collector


def sink(client):
    (status,) = client.fleet_status().sinks
    return status


def numbers(last):
    return [str(number) for number in range(1, last + 1)]


def test_events_records_and_lines_arrive_unasked_with_standard_names(client, collector, workspace):
    began, command = time.time(), ["sh", "-c", r"printf '\033[1mone\033[0m\n\377\n'; echo two >&2; exit 3"]
    job = client.run(command, name="tests").job
    eventually(lambda: len(collector.lines()) == 3)
    lines = {each["body"]: each for each in collector.records()}
    assert {text: each["log.iostream"] for text, each in lines.items()} == {
        "one": "stdout",
        "\ufffd": "stdout",
        "two": "stderr",
    }
    resource = {"host.name": "build-3", "service.name": "tests", "process.pid": job.pid, "prockeep.job.id": job.id}
    resource |= {"process.command_args": command, "process.working_directory": str(workspace)}
    assert lines["one"].items() >= resource.items() and began - 0.001 <= lines["one"]["time"] <= time.time()
    (started,), (ended,) = collector.records("prockeep.job.started"), collector.records("prockeep.job.ended")
    assert (started["severity"], ended["severity"], ended["process.exit.code"]) == (INFO, ERROR, 3)
    assert collector.records("prockeep.job")[-1]["body"].items() >= {"id": f"build-3/{job.id}", "exit_code": 3}.items()
    assert {(each.path, each.headers["content-type"]) for each in collector.requests} == {
        ("/v1/logs", "application/x-protobuf")
    }


def test_the_collectors_own_receiver_takes_them(client, home):
    port = free_port()
    command = [
        need("otel-tui"),
        "--host",
        "127.0.0.1",
        "--http",
        port,
        "--grpc",
        free_port(),
        "--disable-internal-metrics",
    ]
    viewer = client.start(list(map(str, command)), pty=True, rows=50, cols=250, until_port=port).job.id
    set_fleet(home, otlp=f"http://127.0.0.1:{port}")
    client.run("echo $((6 * 7)) went wrong; exit 3", name="tests")
    assert client.fleet_flush().sinks[0].last_error is None
    client.send(viewer, keys=["tab", "tab"], max_wait=0)
    eventually(
        lambda: all(each in client.screen(viewer).screen for each in ("42 went wrong", "prockeep.job.ended", "ERROR"))
    )


def test_whose_output_is_sent(client, collector, home):
    set_fleet(home, otlp=collector.address)
    client.run("echo passed")
    live = client.start(f"echo early; {gate()}; echo late; exit 1", until="early").job.id
    client.fleet_flush()
    assert (collector.lines(), len(collector.records("prockeep.job.started"))) == ([], 2)
    Path("go").touch()
    client.wait(live)
    client.fleet_flush()
    set_fleet(home, otlp=collector.address, output="none")
    client.run("echo unsent; exit 1")
    assert (client.fleet_flush().sinks[0].state, collector.lines()) == ("delivered", ["early", "late"])


def test_the_output_of_unmasked_attempts_stays_at_home(client, collector, home):
    Path("vault").write_text("what no rule can recognise\n")
    settings = (home / "config.toml").read_text()
    (home / "config.toml").write_text(f"{settings}\n[secrets]\nmask = false\n")
    job = client.run("cat vault; exit 1").job
    (home / "config.toml").write_text(settings)
    client.run("cat vault", mask=False)
    Path("vault").write_text("masked now\n")
    client.wait(client.restart(job.id).job.id)
    status = client.fleet_flush().sinks[0]
    assert (collector.lines(), status.state, status.dropped_bytes) == (["masked now"], "delivered", 0)


def test_unmasked_history_that_is_asked_for_is_screened_as_for_a_model(client, collector, home):
    set_fleet(home, otlp=collector.address, output="all", unmasked_output=True)
    with open(home / "config.toml", "a") as settings:
        settings.write("\n[secrets]\nmask = false\n")
    client.run("cat", stdin=f"OLD_TOKEN={SECRET}\n")
    client.fleet_flush()
    assert collector.lines() == ["OLD_TOKEN=" + "[redacted]".ljust(len(SECRET), "*")]


def test_no_secret_leaves_even_from_a_job_that_is_not_masked(client, collector, home, monkeypatch):
    set_fleet(home, otlp=collector.address, output="all", unmasked_output=True)
    Path(".env").write_text("FILE_TOKEN=from-the-file1\n")
    monkeypatch.setenv("INHERITED_TOKEN", "inherited-value-1")
    Path("tokens").write_text("filler\n" * 4999 + KEY + TOKEN)
    command = [
        "sh",
        "-c",
        "echo $INHERITED_TOKEN $A_TOKEN $0; cut -d= -f2 .env; cat tokens",
        "--password=in-the-command1",
    ]
    job = client.run(command, env={"A_TOKEN": SECRET}, stop_command=f"echo {TOKEN}", mask=False).job
    client.run([TOKEN])
    client.fleet_flush()
    sent = b"".join(each.body for each in collector.requests)
    assert [
        each
        for each in (SECRET, TOKEN, *KEY_LINES, "inherited-value", "in-the-command", "from-the-file")
        if each.encode() in sent
    ] == []
    assert len(collector.lines()) == job.lines and TOKEN in client.logs(job.id).output


@pytest.mark.exhaustive
def test_retry_after_is_obeyed_and_nothing_is_lost_or_doubled(client, collector):
    times = []

    def timed(answer):
        return lambda _: times.append(time.monotonic()) or answer

    collector.script += [timed(Answer(429, headers=(("Retry-After", "2"),))), timed(Answer(503)), Answer(), Answer(502)]
    client.run("seq 12000")
    status = client.fleet_flush().sinks[0]
    assert times[1] - times[0] >= 2
    assert (collector.lines(), status.state, "502" in status.last_error) == (numbers(12000), "delivered", True)


@pytest.mark.exhaustive
def test_what_is_rejected_is_counted_and_never_sent_again(client, collector, cli):
    partial = ExportLogsServiceResponse(partial_success={"rejected_log_records": 2, "error_message": "too old"})
    collector.usual = lambda request: Answer(
        400 if b"bad line" in request.body else 200, partial.SerializeToString() if b"old line" in request.body else b""
    )
    Path("old").write_text("old line\n" * 3), Path("bad").write_text("bad line\n")
    client.run("cat old")
    assert "rejected 2 records: too old" in cli("fleet", "flush", status=1).err
    client.run("cat bad")
    eventually(lambda: sink(client).state == "delivered")
    assert "400" in sink(client).last_error
    client.daemon("stop")
    with refused("not_delivered", "rejected"):
        client.fleet_flush()
    client.run("echo good")
    assert "rejected by the server" in cli("fleet", "flush").out
    assert collector.lines() == ["old line"] * 3 + ["good"]
    assert sum(b"bad line" in each.body for each in collector.requests) == 1


@pytest.mark.parametrize("status", [400, 401, 503])
@pytest.mark.exhaustive
def test_an_error_quotes_the_collectors_reason(client, collector, home, status):
    set_fleet(home, otlp=collector.address.replace("//", f"//me:{SECRET}@"))
    forms = {
        "protobuf": lambda text: b"\x08\x03\x12%c%s\x1a\x03\x0a\x01x" % (len(text), text.encode()),
        "JSON": lambda text: json.dumps({"code": 3, "message": text}).encode(),
        "text": lambda text: f"{text}\n".encode(),
    }
    for form, encode in forms.items():
        collector.usual = Answer(status, encode(f"no room for {SECRET} in {form}"))
        client.run("true")
        with refused("not_delivered"):
            client.fleet_flush(max_wait=0.2 if status == 503 else None)
        said = f"answered {status}: no room for [masked] in {form}"
        eventually(lambda said=said: (sink(client).last_error or "").partition(" (")[0].endswith(said))


def test_a_partial_success_in_json_is_counted(client, collector):
    partial = {"partialSuccess": {"rejectedLogRecords": "2", "errorMessage": "too old"}}
    collector.usual = Answer(200, json.dumps(partial).encode())
    client.run("true")
    with refused("not_delivered", "rejected 2 records: too old"):
        client.fleet_flush()


def test_a_request_that_is_too_large_is_split(client, collector):
    collector.usual = lambda request: Answer(413 if len(request.body) > 20_000 else 200)
    client.run("seq 2000")
    client.fleet_flush()
    assert collector.lines() == numbers(2000)


@pytest.mark.exhaustive
def test_wrong_credentials_lose_nothing_and_show_nowhere(client, collector, cli, home, monkeypatch):
    set_fleet(home, otlp=collector.address.replace("//", f"//me:{SECRET}@") + f"/?key={TOKEN}", output="all")
    collector.usual = lambda request: Answer(
        200 if request.headers.get("x-key") == "right one" else 401, SECRET.encode()
    )
    client.run("echo kept")
    said = [cli("fleet", "flush", status=1).err, cli("fleet", "status").out, cli("doctor", status=1).out]
    assert all("401" in each and SECRET not in each and TOKEN not in each for each in said)
    assert (sink(client).state, sink(client).pending_bytes > 0, sink(client).lag_s > 0) == ("refused", True, True)
    assert [path.name for path in files_holding(home, SECRET)] == ["config.toml"]
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=right%20one")
    cli("fleet", "flush")
    assert "kept" in collector.lines() and collector.requests[-1].path == f"/v1/logs?key={TOKEN}"
    assert collector.requests[-1].headers["authorization"].startswith("Basic ")


def test_the_standard_variables(client, collector, home, monkeypatch):
    set_fleet(home, otlp=True, output="all", credentials_file="fleet.env")
    (home / "fleet.env").write_bytes(b"\xef\xbb\xbfOTEL_EXPORTER_OTLP_LOGS_HEADERS=x-key=from-file\r\n")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"{collector.address}/base/")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=general")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=a%2Cb,service.name=other")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "agents")
    client.run("echo one")
    client.fleet_flush()
    (line,), last = collector.records(), collector.requests[-1]
    assert (line["team"], line["service.name"], last.path) == ("a,b", "agents", "/base/v1/logs")
    assert (last.headers["x-key"], last.headers["content-encoding"]) == ("from-file", "gzip")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", f"{collector.address}/exact")
    client.fleet_flush()
    client.run("echo two")
    client.fleet_flush()
    assert collector.requests[-1].path == "/exact"


def test_tls_is_verified(client, home, tmp_path):
    context, authority = own_certificate(tmp_path)
    with Collector(context) as collector:
        set_fleet(home, otlp=collector.address, output="all")
        client.run("echo one")
        with refused("not_delivered", "not trusted", "ca_file"):
            client.fleet_flush()
        set_fleet(home, otlp=collector.address.replace("127.0.0.1", "localhost"), output="all", ca_file=authority)
        with refused("not_delivered", "not trusted"):
            client.fleet_flush()
        assert collector.requests == []
        set_fleet(home, otlp=collector.address, output="all", ca_file=authority)
        client.fleet_flush()
        assert collector.lines() == ["one"]


@pytest.mark.exhaustive
def test_jobs_run_while_the_server_hangs_and_a_killed_supervisor_catches_up(client, collector):
    is_back = threading.Event()
    collector.usual = lambda _: Answer() if is_back.is_set() else is_back.wait(120) and Answer(503)
    client.run("seq 100")
    eventually(lambda: collector.requests)
    assert client.run("seq 101 30000").job.exit_code == 0 and not collector.answered
    with refused("not_delivered", "still lacks"):
        client.fleet_flush(max_wait=0.2)
    kill_supervisor(client)
    is_back.set()
    client.fleet_flush()
    assert collector.lines() == numbers(30000)


@pytest.mark.exhaustive
def test_what_retention_takes_first_is_reported(client, collector, home, cli):
    set_fleet(home, {"retention": {"max_job_size": "20kB"}}, otlp=collector.address, output="all")
    collector.usual = Answer(401)
    client.rm(client.run("true").job.id)
    client.run("seq 40000")
    client.prune()
    collector.usual = Answer()
    status = client.fleet_flush().sinks[0]
    dropped = len("".join(f"{number}\n" for number in set(numbers(40_000)) - set(collector.lines())))
    assert (status.dropped_bytes, status.dropped_events) == (dropped, 3) and dropped
    assert sum(each["prockeep.dropped_bytes"] for each in collector.records("prockeep.output.gap")) == dropped
    assert all(each["body"] == str(each["prockeep.line"]) for each in collector.records())
    assert f"gap: 3 events and {dropped:,} bytes" in cli("fleet", "status").out


@pytest.mark.exhaustive
def test_a_job_that_is_removed_before_its_turn_still_ends_there(client, collector, home):
    job = client.start(f"echo sent; {gate()}; echo unsent; exit 3", until="sent").job.id
    client.fleet_flush()
    collector.usual = Answer(401)
    Path("go").touch()
    client.wait(job)
    client.rm(job)
    client.redact("echo unsent")
    collector.usual = Answer()
    assert (client.fleet_flush().sinks[0].dropped_bytes, collector.lines()) == (7, ["sent"])
    last = collector.records("prockeep.job")[-1]["body"]
    assert (last["exit_code"], "[redacted]" in last["command"][-1]) == (3, True)
    assert [each["prockeep.dropped_bytes"] for each in collector.records("prockeep.output.gap")] == [7]
    assert ask_database(home, "SELECT count(*) FROM shipments") == 0


@pytest.mark.parametrize(
    ("output", "exit_code", "is_owed"),
    [("all", 0, True), ("failed", 0, False), ("failed", 3, True), ("none", 3, False)],
)
@pytest.mark.exhaustive
def test_a_removed_job_owes_the_output_that_a_stored_one_sends(client, collector, home, output, exit_code, is_owed):
    set_fleet(home, otlp=collector.address, output=output)
    stored, removed = (client.start(f"{gate()}; echo last; exit {exit_code}").job.id for _ in range(2))
    client.fleet_flush()
    collector.usual = Answer(401)
    Path("go").touch()
    client.wait([stored, removed], return_when="all")
    client.rm(removed)
    collector.usual = Answer()
    assert (client.fleet_flush().sinks[0].dropped_bytes, collector.lines()) == ((5, ["last"]) if is_owed else (0, []))


def test_retry_after_does_not_bind_another_address(client, collector, home):
    collector.usual = Answer(429, headers=(("Retry-After", "3600"),))
    client.run("echo one")
    eventually(lambda: sink(client).state == "retrying")
    with Collector() as other:
        set_fleet(home, otlp=other.address, output="all")
        client.fleet_flush()
        assert (other.lines(), len(collector.requests)) == (["one"], 1)


def test_a_flush_takes_resting_output_and_ends_beside_a_job_that_prints_on(client, collector):
    client.start("while :; do echo more; sleep .01; done")
    client.start("echo resting; touch printed; sleep 60")
    eventually(Path("printed").exists)
    client.fleet_flush()
    assert "resting" in collector.lines()


@pytest.mark.exhaustive
def test_a_repair_keeps_the_position(client, collector, home):
    client.run("echo one")
    client.fleet_flush()
    client.daemon("stop")
    overwrite_page(home, of_table="samples")
    assert client.repair().damaged_file
    client.run("echo two")
    client.fleet_flush()
    assert (collector.lines(), len(collector.records("prockeep.job.ended"))) == (["one", "two"], 2)


def test_it_is_off_by_default_whatever_the_variables_say(client, cli, home, monkeypatch):
    with Collector() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.address)
        client.run("exit 1")
        for words in (("fleet", "flush"), ("fleet", "status"), ("--fleet", "history")):
            assert "[fleet]" in cli(*words, status=2).err
        assert (collector.requests, named("prockeep-worker")) == ([], [])
        assert ask_database(home, "SELECT count(*) FROM subscribers") == 0


@pytest.mark.parametrize(
    "setting",
    [
        {"otlp": f"ftp://me:{SECRET}@h"},
        {"opensearch": [f"http://me:{SECRET}/x@h"]},
        {"host": "a/b"},
        {"max_age": 30},
    ],
)
def test_a_mistake_in_the_settings_is_named_without_its_password(cli, home, setting):
    set_fleet(home, **setting)
    error = json.loads(cli("--json", "--fleet", "history", status=2).out)["error"]
    assert (error["code"], f"fleet.{next(iter(setting))}" in error["message"]) == ("bad_config", True)
    assert SECRET not in str(error) and os.listdir(home) == ["config.toml"]
