import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate, is_alive, kill_supervisor
from tests.support.services import declare, details, lines_of, live_files

FACTS = "echo $PROCKEEP_HOOK $PROCKEEP_HOOK_ATTEMPT $PROCKEEP_HOOK_STATE $PROCKEEP_HOOK_EXIT_CODE >> fired"
ALL_HOOKS = dict.fromkeys(("on_ready", "on_failure", "on_exit"), FACTS)


def await_fired(count):
    return sorted(eventually(lambda: len(lines := lines_of("fired")) >= count and lines))


@pytest.fixture(autouse=True)
def no_hook_runs_late(client):
    """A hook that began after the last stop would be left behind."""
    yield
    for job in client.history().jobs:
        client.rm(job.id, force=True)


@pytest.mark.parametrize("ready", [{}, {"ready": {"pattern": "up"}}])
def test_each_hook_fires_for_its_own_events(client, ready):
    command = f"echo up; {gate()}; rm go; exit 3"
    declare(api={"command": command, "restart": "on-failure", "backoff": 0, **ready, **ALL_HOOKS})
    client.up()
    await_fired(1)
    Path("go").touch()
    await_fired(4)
    client.down()
    assert await_fired(5) == [
        "api.on_exit 1 exited 3",
        "api.on_exit 2 stopped",
        "api.on_failure 1 exited 3",
        "api.on_ready 1 ready",
        "api.on_ready 2 ready",
    ]


def test_a_service_that_cannot_start_or_is_unhealthy_has_failed(client):
    health = {"command": "test -e well || ! touch well", "interval": "50ms", "failures": 1}
    declare(
        a={"command": ["no-such"], "on_failure": FACTS},
        b={"command": "sleep 600", "health": health, "on_failure": FACTS},
    )
    with pytest.raises(Exception, match="command not found"):
        client.up()
    assert await_fired(2) == ["a.on_failure 0 failed_to_start", "b.on_failure 1 unhealthy"]


def test_output_reaches_a_hook_as_text(client, workspace):
    lines = ["ERROR $(touch hacked) '; touch hacked; '", "fine", "ERROR é \x1b[31mred\x1b[0m"]
    (workspace / "text").write_text("".join(f"{line}\n" for line in lines))
    hook = {"pattern": "^ERROR", "command": 'cat; echo "$PROCKEEP_HOOK_COUNT $PROCKEEP_HOOK_LINE $A"'}
    declare(api={"command": "cat text", "env": {"A": "mine"}, "on_output": hook, "on_exit": "cat"})
    client.up()
    eventually(lambda: len(client.history().jobs) == 3)
    assert client.wait("api.on_output").output == f"{lines[0]}\nERROR é red\n2 ERROR é red mine\n"
    assert client.wait("api.on_exit").output == f"{lines[0]}\nfine\nERROR é red\n"
    assert ("hacked" in str([job.command for job in client.history().jobs]), Path("hacked").exists()) == (False, False)


def test_what_a_hook_leaves_running_ends_with_it(client):
    hook = "(trap '' HUP; exec sleep 600) & echo $! >> children"
    declare(api={"command": "sleep 600", "on_ready": hook, "stop_command": f"{hook}; kill $PROCKEEP_HOOK_PID"})
    client.up()
    eventually(lambda: lines_of("children"))
    ended = client.wait("api.on_ready").job
    assert (ended.state, ended.exit_code, ended.leftovers) == ("exited", 0, 0)
    client.down()
    client.wait("api.stop_command")
    assert [is_alive(int(pid)) for pid in lines_of("children")] == [False, False]


@pytest.mark.parametrize(("count", "omitted"), [(250, 0), (1000, 0), (1001, 1), (30_000, 29_000)])
@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_hook_learns_how_many_lines_matched(client, count, omitted):
    hook = {"pattern": "^[0-9]", "command": "echo $PROCKEEP_HOOK_COUNT $PROCKEEP_HOOK_OMITTED $(wc -l) >> fired"}
    declare(api={"command": f"{gate()}; seq {count}; touch done; sleep 600", "on_output": hook})
    client.up()
    client.daemon("stop")  # so that all lines are there at once
    Path("go").touch()
    eventually(Path("done").exists)
    client.daemon("start")
    assert await_fired(1) == [f"{count} {omitted} {count - omitted}"]


def test_a_hook_that_hangs_is_ended_and_told_of(client, reader):
    declare(api={"command": "sleep 600", "on_ready": "sleep 600", "hook_timeout": 0.2})
    client.up()
    assert "api.on_ready: timed out" in reader.notices(wait=True).notices[0].text


@pytest.mark.own_home
def test_what_happens_with_no_supervisor_fires_once(client, home):
    hook = {"pattern": "oops", "command": "cat >> fired"}
    declare(api={"command": f"echo oops 1; {gate()}; echo oops 2; exit 3", "on_output": hook, **ALL_HOOKS})
    pid = client.up().jobs[0].pid
    await_fired(2)
    client.daemon("stop")
    Path("go").touch()
    eventually(lambda: not is_alive(pid))
    for _ in range(2):
        kill_supervisor(client)
    client.ps()
    eventually(lambda: not live_files(home))
    expected = ["api.on_exit 1 exited 3", "api.on_failure 1 exited 3", "api.on_ready 1 ready", "oops 1", "oops 2"]
    assert (await_fired(5), len(client.history().jobs)) == (expected, 6)


@pytest.mark.own_home
def test_a_supervisor_that_dies_just_after_starting_a_hook_does_not_have_it_run_again(client, home):
    hook = {"pattern": "oops", "command": "cat >> fired"}
    declare(api={"command": f"printf 'oops 1\\noops 2\\n'; {gate()}; echo oops 3", "on_output": hook})
    client.up()
    await_fired(2)
    client.daemon("stop")
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:
        db.execute("DELETE FROM hook_positions")
    Path("go").touch()
    client.ps()
    eventually(lambda: not live_files(home))
    assert lines_of("fired") == ["oops 1", "oops 2", "oops 3"]


@pytest.mark.parametrize("hook", ["on_failure", "on_ready", "on_output"])
def test_a_hook_that_restarts_its_service_does_not_trigger_itself(client, hook):
    command = f"{gate()}; exit 1" if hook == "on_failure" else "env | grep PROCKEEP_HOOK; echo up; sleep 600"
    restart = "prockeep restart api"
    declare(api={"command": command, hook: {"pattern": "up", "command": restart} if hook == "on_output" else restart})
    client.up()
    Path("go").touch()
    assert eventually(lambda: details(client, "api", "skipped"))[0]["what"] == hook
    assert (client.job("api").attempt, len(client.history().jobs)) == (2, 2)
    assert "HOOK" not in client.read("api").output


@pytest.mark.exhaustive
def test_nor_does_one_that_makes_its_service_print_the_line(client):
    hook = {"pattern": "oops", "command": "prockeep send api oops --max-wait 0"}
    declare(api={"command": "echo oops; cat", "on_output": hook})
    client.up()
    eventually(lambda: details(client, "api", "skipped"), 100)
    assert len(client.history().jobs) < 12


@pytest.mark.exhaustive
def test_a_crash_loop_is_rate_limited_and_its_last_failure_is_not_lost(client):
    hook = "echo $PROCKEEP_HOOK_ATTEMPT $PROCKEEP_HOOK_COUNT >> fired"
    declare(api={"command": f"{gate()}; sleep .1; exit 1", "retries": 19, "backoff": 0, "on_failure": hook})
    client.up()
    Path("go").touch()
    eventually(lambda: any(line.startswith("20 ") for line in lines_of("fired")))
    assert (len(lines_of("fired")) < 10, sum(int(line.split()[1]) for line in lines_of("fired"))) == (True, 20)


def test_a_flood_of_matches_is_a_few_runs_and_the_last_line_comes(client):
    flood = [PYTHON, "-c", "print(*(f'oops {n}' for n in range(200_000)), sep='\\n')"]
    declare(api={"command": flood, "on_output": {"pattern": "oops", "command": "tail -1 >> fired"}})
    client.up()
    eventually(lambda: "oops 199999" in lines_of("fired"))
    assert len(lines_of("fired")) < 10
