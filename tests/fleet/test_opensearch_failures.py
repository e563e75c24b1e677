"""What a client makes of a server that fails. None of these needs OpenSearch."""

import json
from itertools import cycle

import pytest

from prockeep import Client, ProckeepError
from tests.support.commands import python_path_with, refused
from tests.support.fleet import Answer, MockServer, own_certificate, set_fleet
from tests.support.processes import eventually, free_port
from tests.support.secrets import SECRET

pytestmark = pytest.mark.own_home


def json_answer(status=200, **body):
    return Answer(status, json.dumps(body).encode(), (("content-type", "application/json"),))


def no_hits(successful=2, timed_out=False):
    return json_answer(timed_out=timed_out, _shards={"total": 2, "successful": successful}, hits={"hits": []})


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (no_hits(successful=1), "fleet_unavailable"),
        (no_hits(timed_out=True), "fleet_unavailable"),
        (json_answer(503, error={"type": "search_phase_execution_exception"}), "fleet_unavailable"),
        (json_answer(404, error={"type": "index_not_found_exception"}), "not_found"),
        (json_answer(401, error=f"wrong password {SECRET}"), "fleet_refused"),
        (json_answer(400, error=f"odd password {SECRET}"), "fleet_refused"),
        (json_answer(hello="world"), "fleet_refused"),
        (Answer(200, b"<html>", (("content-type", "text/html"),)), "fleet_refused"),
    ],
)
def test_a_failure_is_never_an_empty_answer(home, monkeypatch, answer, code):
    monkeypatch.setenv("PROCKEEP_OPENSEARCH_USER", "me")
    monkeypatch.setenv("PROCKEEP_OPENSEARCH_PASSWORD", SECRET)
    with MockServer(answer) as server:
        set_fleet(home, opensearch=server.address)
        fleet = Client(fleet=True)
        for ask in (fleet.history, fleet.events, lambda: fleet.search("x"), lambda: fleet.why("a/j1")):
            with pytest.raises(ProckeepError) as caught:
                ask()
            assert (caught.value.code, SECRET in str(caught.value)) == (code, False)
        assert server.requests[0].headers["authorization"].startswith("Basic ")


@pytest.mark.parametrize("status", [400, 401, 403, 413, 429, 503])
def test_an_error_quotes_the_servers_reason(home, monkeypatch, status):
    monkeypatch.setenv("PROCKEEP_OPENSEARCH_USER", "me")
    monkeypatch.setenv("PROCKEEP_OPENSEARCH_PASSWORD", password := f'"{SECRET}')
    cause = {"type": "inner", "reason": (reason := f"no room for {password}")}
    for answer in (
        json_answer(status, error=cause),
        json_answer(status, error={"type": "outer", "reason": "all shards failed", "root_cause": [cause]}),
        json_answer(status, error={"type": "outer", "caused_by": {"type": "middle", "caused_by": cause}}),
        json_answer(status, error=reason),
        json_answer(status, message=reason),
        Answer(status, reason.encode(), (("content-type", "text/plain"),)),
    ):
        with MockServer(answer) as server, pytest.raises(ProckeepError, match=r"no room for \[masked\]"):
            set_fleet(home, opensearch=server.address)
            Client(fleet=True).history()


def bulk_server(errors):
    """Answers the documents of each bulk request with `errors` in turn, or stores them if there is none."""

    def answer(request):
        if not request.path.endswith("/_bulk"):
            return json_answer()
        outcomes = cycle([{"status": 400, "error": each} for each in errors] or [{"status": 201}])
        return json_answer(items=[{"index": next(outcomes)} for _ in request.body.splitlines()[::2]])

    return answer


MALFORMED = {"type": "mapper_parsing_exception", "reason": "failed to parse field [size]"}
IMMENSE = {"type": "illegal_argument_exception", "reason": "Document contains at least one immense term"}


@pytest.mark.parametrize("kind", ["illegal_argument_exception", "validation_exception", "unheard_of_exception"])
@pytest.mark.exhaustive
def test_a_document_that_is_not_at_fault_is_sent_again(client, home, kind):
    client.run("echo kept")
    with MockServer(bulk_server([MALFORMED, {"type": kind, "reason": "maximum shards open"}])) as server:
        set_fleet(home, opensearch=server.address, output="all")
        eventually(lambda: f"{kind}: maximum shards open" in (client.fleet_status().sinks[0].last_error or ""))
        server.usual = bulk_server([])
        assert client.fleet_flush().sinks[0].rejected == 0


@pytest.mark.parametrize("error", [MALFORMED, IMMENSE])
@pytest.mark.exhaustive
def test_a_document_that_the_server_can_never_take_is_rejected_with_the_reason(client, home, error):
    with MockServer(bulk_server([error])) as server:
        set_fleet(home, opensearch=server.address)
        client.run("true")
        with refused("not_delivered", "for good", error["reason"]):
            client.fleet_flush()
        assert client.fleet_flush().sinks[0].state == "delivered"


@pytest.mark.exhaustive
def test_only_a_max_age_in_valid_settings_deletes(client, home):
    def deletions():
        return [each for each in server.requests if each.method == "DELETE" or "_delete_by_query" in each.path]

    def ship_twice():
        """Deleting follows a round of shipping, so it would come before the second."""
        for _ in range(2):
            client.stop(jobs.pop())
            eventually(lambda: client.fleet_status().sinks[0].state == "delivered")

    jobs = [client.start("cat").job.id for _ in range(7)]
    with MockServer(bulk_server([])) as server:
        set_fleet(home, opensearch=server.address)
        ship_twice()
        assert not deletions()
        set_fleet(home, opensearch=server.address, max_age="30d")
        ship_twice()
        assert len(deletions()) == 1
        set_fleet(home, opensearch=server.address, max_age="6M")
        ship_twice()
        assert len(deletions()) == 1


def test_a_dead_node_is_passed_over_and_a_dead_cluster_is_an_error(home, cli):
    dead = f"http://me:{SECRET}@127.0.0.1:{free_port()}"
    with MockServer(no_hits()) as server:
        set_fleet(home, opensearch=[dead, server.address])
        assert [Client().history(fleet=True).jobs for _ in range(6)] == [[]] * 6
    said = cli("search", "--fleet", "x", status=2).err
    assert "cannot reach" in said and SECRET not in said


def test_tls_is_verified(home, tmp_path):
    context, authority = own_certificate(tmp_path)
    with MockServer(no_hits(), context) as server:
        by_name = server.address.replace("127.0.0.1", "localhost")
        for settings in ({"opensearch": server.address}, {"opensearch": by_name, "ca_file": authority}):
            set_fleet(home, **settings)
            with refused("fleet_refused", "not trusted"):
                Client(fleet=True).history()
        set_fleet(home, opensearch=server.address, ca_file=authority)
        assert not server.requests and Client(fleet=True).history().jobs == []


@pytest.mark.exhaustive
def test_only_queries_go_with_fleet(home, cli):
    for words in (
        ("ps", "--watch"),
        ("status",),
        ("stop", "j1"),
        ("export", "a.db"),
        ("repair",),
        ("mcp",),
        ("daemon", "stop"),
    ):
        assert "does not work on the fleet" in cli("--fleet", *words, status=2).err
    assert "fleet" in cli("history", "--host", "a", status=2).err
    assert not home.exists()


def test_without_the_extra_jobs_run_and_the_error_says_what_to_install(home, cli, tmp_path, monkeypatch):
    hiding = "import sys; sys.modules.update(opensearchpy=None, urllib3=None)"
    (tmp_path / "sitecustomize.py").write_text(hiding)
    monkeypatch.setenv("PYTHONPATH", python_path_with(tmp_path))
    address = f"http://127.0.0.1:{free_port()}"
    for sink in ("otlp", "opensearch"):
        set_fleet(home, **{sink: address})
        assert cli("run", "echo", "hi").out == "hi\n"
        assert "prockeep[fleet]" in cli("fleet", "flush", status=2).err
    assert "prockeep[fleet]" in cli("--fleet", "history", status=2).err
