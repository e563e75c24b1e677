"""Three containers come and go, a node and a supervisor die, and a fourth home finds out what happened."""

import json
import os
import shutil
from base64 import b64decode
from contextlib import ExitStack
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.store.db.compression import decompress
from scripts.opensearch import cluster
from tests.support.fleet import http_json, opensearch_address, set_fleet
from tests.support.processes import eventually, gate, kill, kill_supervisor
from tests.support.secrets import SECRET, TOKEN

HOSTS = ("ci-1", "ci-2", "ci-3")
HALF = 30_000


def build_of(host):
    """Its lines count up, with a failure and two secrets in their middle, and it waits there."""
    middle = f'echo "error: {host} could not log in with $DEPLOY_TOKEN or $(cat token)"; {gate()}'
    return f"seq -f '{host} step %.0f' {HALF}; {middle}; seq -f '{host} step %.0f' {HALF + 1} {2 * HALF}; exit 2"


@pytest.mark.opensearch
@pytest.mark.own_home
@pytest.mark.timeout(600)
def test_history_outlives_its_homes_a_node_and_a_supervisor(home, tmp_path, cli, monkeypatch):
    opensearch_address()
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    Path("token").write_text(TOKEN)
    with cluster(2) as (survivor, doomed), ExitStack() as cleanup:
        nodes, clients, digests = [doomed.address, survivor.address], {}, {}
        for host in HOSTS:
            set_fleet(tmp_path / host, opensearch=nodes, host=host, output="all", unmasked_output=True)
            clients[host] = client = Client(tmp_path / host, brief=True, reader=False)
            cleanup.callback(client.daemon, "stop")
            cleanup.callback(Path("go").touch)
            client.run("echo passed")
            client.start(build_of(host), name="build", until="could not log in", mask=host != "ci-3")
        eventually(lambda: all(each.fleet_status().sinks[0].state == "delivered" for each in clients.values()), 120)
        http_json(survivor.address, "/_cluster/health?wait_for_status=green&timeout=50s")

        Path("go").touch()
        kill(doomed.process.pid)
        kill_supervisor(clients["ci-2"])
        for host, client in clients.items():
            assert client.wait("build").job.exit_code == 2
            digests[host] = client.why("build").digest
            cli("fleet", "flush", env={**os.environ, "PROCKEEP_HOME": client.home})
            client.daemon("stop")
            shutil.rmtree(client.home)

        set_fleet(home, opensearch=nodes)
        fleet = Client(fleet=True, brief=True, reader=False)
        assert sorted(job.id for job in fleet.history(failed=True).jobs) == [f"{host}/j2" for host in HOSTS]
        for host in HOSTS:
            digest, lines = fleet.why(f"{host}/build").digest, "".join(fleet.iter_output(f"{host}/j2")).splitlines()
            assert lines.pop(HALF) in digest.splitlines() and f"error: {host} could not log in" in digest
            assert lines == [f"{host} step {number}" for number in range(1, 2 * HALF + 1)]
            assert host == "ci-3" or digest == digests[host]  # that one's own history is not masked
            kinds = [event.kind for event in fleet.events(f"{host}/j2").events if event.kind != "adopted"]
            assert kinds == ["started", "attempt_ended", "ended"]
        stored = [each["_source"] for each in http_json(survivor.address, "/_search?size=10000")["hits"]["hits"]]
        output = b"".join(decompress(b64decode(each["body"])) for each in stored if "body" in each).decode()
        assert output.count("\n") == len(HOSTS) * (2 * HALF + 2)
        assert [each for each in (SECRET, TOKEN) if each in output + json.dumps(stored)] == []
