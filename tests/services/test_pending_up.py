import pytest

from tests.support.commands import refused
from tests.support.processes import eventually, gate, kill_supervisor


@pytest.mark.own_home
def test_the_next_supervisor_finishes_an_up_and_runs_no_one_shot_twice(client, workspace):
    (workspace / "prockeep.toml").write_text(f"""
        [services.migrate]
        command = "echo once >> migrated; {gate("migrate")}"
        [services.db]
        command = "touch begun; {gate()}; echo READY; sleep 60"
        after = ["migrate"]
        ready = {{ pattern = "READY" }}
        [services.api]
        command = "touch up; sleep 60"
        depends_on = ["db"]
    """)
    with refused("still_starting", "api (not started)"):
        client.up(max_wait=0)
    eventually((workspace / "migrated").exists)
    with refused("still_starting"):
        client.up(max_wait=1)  # it joins the one-shot that runs
    (workspace / "migrate").touch()
    eventually((workspace / "begun").exists)
    kill_supervisor(client)
    (workspace / "go").touch()
    eventually((workspace / "up").exists)
    assert (workspace / "migrated").read_text() == "once\n"


@pytest.mark.own_home
def test_an_unfinished_up_is_dropped_if_the_file_has_changed(client, home, workspace):
    (file := workspace / "prockeep.toml").write_text('[services.db]\ncommand = "sleep 60"\nready = { port = 9 }\n')
    with refused("still_starting"):
        client.up(max_wait=0)
    eventually(lambda: client.ps().jobs)
    file.write_text('[services.other]\ncommand = "sleep 60"\n')
    kill_supervisor(client)
    assert ([job.name for job in client.ps().jobs], list(home.glob("live/up-*"))) == (["db"], [])


def test_a_service_that_waits_in_an_up_is_said_to_be_yet_to_start(client, workspace):
    services = f'[services.db]\ncommand = "{gate()}; echo up; sleep 600"\nready = {{ pattern = "up" }}\n'
    (workspace / "prockeep.toml").write_text(services + '[services.web]\ncommand = "sleep 600"\ndepends_on = ["db"]\n')
    with refused("still_starting"):
        client.up(max_wait=0)
    with refused("not_found", "web has not started yet"):
        client.status("web")
    client.down()
