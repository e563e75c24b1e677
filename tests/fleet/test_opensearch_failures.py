"""What a client makes of a server that fails. None of these needs OpenSearch."""

import json

import pytest

from prockeep import Client, ProckeepError
from tests.support.commands import refused
from tests.support.fleet import Answer, MockServer, own_certificate, set_fleet
from tests.support.processes import free_port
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
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    address = f"http://127.0.0.1:{free_port()}"
    for sink in ("otlp", "opensearch"):
        set_fleet(home, **{sink: address})
        assert cli("run", "echo", "hi").out == "hi\n"
        assert "prockeep[fleet]" in cli("fleet", "flush", status=2).err
    assert "prockeep[fleet]" in cli("--fleet", "history", status=2).err
