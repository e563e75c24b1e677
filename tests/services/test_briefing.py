import re

import pytest

from prockeep import Client
from tests.support.commands import PYTHON
from tests.support.processes import free_port


@pytest.mark.exhaustive
def test_after_300_runs_it_names_the_dead_service_and_the_unfixed_failures(client, cli, workspace):
    port = free_port()
    (workspace / "prockeep.toml").write_text(f"""
        [services.db]
        command = "read x; echo 'FATAL: no space left'; exit 1"
        [services.web]
        command = "exec {PYTHON} -m http.server {port} --bind 127.0.0.1"
        ready = {{ pattern = "Serving" }}
        [services.docs]
        command = "true"
        ready = {{ http = "http://user:secret@127.0.0.1:4000/up" }}
    """)
    client.up(["db", "web"])
    client.send("db", "", until="never")
    unfixed = [client.run(f"seq 50; echo 'error: bad {word}'; seq 50; exit 1").job.id for word in ("one", "two")]
    client.run("test -e mended"), client.run("exit 1", name="tests")
    unfixed.append([client.run(["false"]) for _ in range(2)][1].job.id)
    (workspace / "mended").touch()
    client.run(["test", "-e", "mended"]), client.run("true", name="tests")
    for _ in range(292):
        client.run(["true"])
    text, found = cli("--brief", "status").out, cli.json("status")
    assert len(text) <= 2000
    assert text.startswith(
        "1 of 3 services up; 0 other live jobs; 3 other unfixed failures; the rest: 294 passed, 2 fixed"
    )
    assert re.search(r"db +j\d+ +exited 1 .* FATAL: no space left", text)
    assert [part for part in (*unfixed, "  error: bad one\n", "2 failed runs") if part not in text] == []
    assert [each["id"] for each in found["failures"]] == unfixed[::-1]
    assert {each["name"]: (each["state"], each["url"]) for each in found["services"]} == {
        "db": ("exited", None),
        "web": ("running", f"http://localhost:{port}"),
        "docs": ("down", None),
    }
    client.export("night.db")
    assert [each.id for each in Client(db="night.db").status().failures] == unfixed[::-1]


def test_a_mistake_in_the_services_file_does_not_hide_the_rest(client, workspace):
    (workspace / "prockeep.toml").write_text('[services.db]\ncommand = "sleep 600"')
    client.up()
    (workspace / "prockeep.toml").write_text("[services.db\n")
    found = client.status()
    assert ("prockeep.toml" in found.note, [each.state for each in found.services]) == (True, ["running"])


def test_names_that_share_a_command_stay_apart(client):
    for name in ("unit", "e2e", "ok"):
        client.run("test $SUITE = ok", name=name, env={"SUITE": name})
    assert [each.name for each in client.status().failures] == ["e2e", "unit"]
    client.run("test $SUITE = ok", env={"SUITE": "ok"})
    assert client.status().failures == []
