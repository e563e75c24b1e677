"""Projects as people keep them: layered env files, pipes, Procfiles for development, and worktrees."""

import os
import shutil
from pathlib import Path

import pytest

from prockeep import Client
from tests.support.commands import refused
from tests.support.processes import eventually, free_port, gate, is_alive
from tests.support.services import by_name, declare, lines_of

SHOW = {"command": "echo $DB $URL; exec sleep 600", "ready": {"pattern": "^"}}


def shown(client, name="app"):
    return client.logs(name, tail=1).output.strip()


def test_a_developers_own_file_overrides_the_shared_one(client, cli):
    Path(".env").write_text("DB=shared\nURL=pg://${DB}\n")
    declare(app=SHOW, bare=SHOW | {"env_file": []})
    before = by_name(client.up())
    Path(".env.local").write_text("DB=mine\n")
    assert "read prockeep.toml, .env, .env.local\n" in cli("up").err
    assert (shown(client), shown(client, "bare")) == ("mine pg://mine", "")
    assert client.job("bare").pid == before["bare"].pid
    Path(".env.local").unlink()
    assert client.restart("app", fresh_env=True, until="pg").output == "shared pg://shared\n"


def test_a_changed_reference_to_another_file_restarts_the_service(client):
    Path(".env").write_text("ONE=1\nTWO=2\n")
    declare(app=SHOW)
    for name, value in {"ONE": "1", "TWO": "2"}.items():
        Path(".env.local").write_text(f"DB=${{{name}}}\n")
        client.up()
        assert shown(client) == value


def test_up_says_where_a_service_may_differ_from_the_usual_command(client, monkeypatch):
    monkeypatch.setenv("DB", "my-own-value")
    monkeypatch.setenv("SAME", "1")
    Path(".env").write_text("DB=shared\nSAME=1\nPATH=./bin:$PATH\n")
    Path(".env.local").symlink_to("gone")
    Path(".env.test").touch()
    Path(".foreman").write_text("formation: web=2\n")
    Path("Procfile").write_text("web: sleep 600\n")
    assert client.up().note.split("; ") == [
        "read Procfile, .env",
        "found no mode, so did not read .env.test",
        "did not read .foreman",
        ".env.local links to nothing",
        "env files override the caller's DB",
    ]


def test_up_names_the_files_that_a_service_loads_itself(client):
    Path("node_modules/.bin").mkdir(parents=True)
    Path(program := "node_modules/.bin/next").symlink_to(shutil.which("sleep"))
    Path(".env").write_text("A=1\n")
    declare(alone={"command": f"{program} 600"})
    assert client.up().note == "left .env to alone"
    declare(second={"command": f"true; {program} 600"})
    assert "second loads env files itself, but what is exported wins" in client.up().note


@pytest.mark.parametrize("file", ["Procfile", "prockeep.toml"])
def test_a_named_pipe_is_read_once(client, cli, file):
    os.mkfifo(".env")
    Path("Procfile").write_text(f"app: {SHOW['command']}\nother: {SHOW['command']}\n")
    if file == "prockeep.toml":
        declare(app=SHOW, other=SHOW | {"env_file": ".env"})
    writer = cli.spawn("-c", "printf 'DB=piped\\nURL=u\\n' > .env", program="sh")
    assert (client.status().note, client.services(), writer.poll()) == (None, ["app", "other"], None)
    client.up()
    assert [client.wait(name, until="u").output for name in ("app", "other")] == ["piped u\n"] * 2
    assert len(client.down().jobs) == 2


def test_a_pipe_that_nobody_fills_holds_up_nothing_else(client, cli):
    os.mkfifo(".env")
    declare(app=SHOW)
    with refused("bad_config", ".env", "named pipe"):
        client.up(max_wait=0)
    waiting = cli.spawn("run", "--env-file", ".env", "-c", "echo $DB")
    with open(".env", "w") as pipe:  # this returns once the supervisor has opened it
        assert client.run("echo other").output == "other\n"
        pipe.write("DB=late\n")
    assert waiting.communicate(timeout=60)[0] == b"late\n"


def test_a_descriptor_of_the_caller_is_not_taken_for_the_supervisors_own(client):
    for path in ("/dev/fd/3", "/dev/stdin"):
        with refused("not_found", "descriptor of the caller"):
            client.run("true", env_file=path)


@pytest.mark.parametrize("has_both", [False, True])
def test_the_procfile_for_development_is_used_with_the_port_of_bin_dev(client, has_both):
    if has_both:
        Path("Procfile").write_text("production: sleep 600\n")
    Path("Procfile.dev").write_text("web: sleep 600\n")
    Path("bin").mkdir()
    script = f'# PORT=1\nexport PORT="${{PORT:-{(port := free_port())}}}"\nexec foreman start -f Procfile.dev "$@"\n'
    Path("bin/dev").write_text(script)
    result = client.up()
    assert [(job.name, job.port) for job in result.jobs] == [("web", port)]
    assert result.note == "read Procfile.dev; took only the port and the env files from bin/dev"


def test_a_procfile_in_a_subfolder_is_named(client, monkeypatch):
    Path("apps/web").mkdir(parents=True)
    Path("apps/web/Procfile").write_text("web: sleep 600\n")
    declare(root=SHOW)
    monkeypatch.chdir("apps/web")
    assert client.up().note == "did not read apps/web/Procfile"
    Path("../../prockeep.toml").unlink()
    with refused("not_found", "apps/web/Procfile", "workspace"):
        client.up()
    declare(web=SHOW)
    assert [job.cwd for job in client.up().jobs] == [os.getcwd()]


def test_a_release_step_runs_only_when_it_is_named_and_then_once(client):
    Path("Procfile").write_text(f"release: echo run >> runs; {gate()}; exit $(cat go)\nweb: sleep 600\n")
    result = client.up()
    assert (list(by_name(result)), "skipped release; `up release`" in result.note) == (["web"], True)
    assert ([each.name for each in client.status().services], lines_of("runs")) == (["web"], [])
    with refused("still_starting"):
        client.up("release", max_wait=1)
    client.up()
    assert client.job("release").state == "running"
    Path("go").write_text("3")
    client.wait("release")
    with refused("not_ready", "exited with code 3"):
        client.up("release")
    Path("go").write_text("0")
    assert ([job.exit_code for job in client.up("release").jobs], lines_of("runs")) == ([0], ["run"] * 3)


def test_a_release_step_comes_before_the_services_that_are_named_with_it(client):
    Path("Procfile").write_text("web: sleep 600\nrelease: exit 3\n")
    with refused("not_ready", "release"):
        client.up(["web", "release"])
    assert [job.name for job in client.history().jobs] == ["release"]


def test_a_workspace_that_is_made_anew_gets_new_processes(home, tmp_path):
    def make():
        (folder := tmp_path / "worktree").mkdir()
        (folder / "app.py").touch()
        declare(folder, app=SHOW | {"watch": "app.py", "watch_debounce": 60}, plain=SHOW)
        return folder

    client = Client(workspace=(folder := make()))
    old = by_name(client.up())
    client.start("sleep 600", name="job", cwd=folder)
    shutil.rmtree(folder)
    make()
    new = by_name(client.up())
    assert [is_alive(job.pid) for job in (*old.values(), *new.values())] == [False, False, True, True]
    assert by_name(client.up())["plain"].pid == new["plain"].pid
    assert "its directory, which was deleted" in client.start("sleep 600", name="job", cwd=folder).note


@pytest.mark.parametrize("how", ["stop b --grace 0", "stop --all --grace 0", "down b"])
@pytest.mark.parametrize("has_run_before", [False, True])
def test_a_service_that_is_stopped_while_it_waits_for_another_does_not_start(client, cli, how, has_run_before):
    if has_run_before:
        client.run("true", name="b")
    # The first is ready even if it is stopped.
    first = {"command": f"trap '' TERM; touch begun; {gate()}; echo up; sleep 1", "ready": {"pattern": "up"}}
    declare(a=first, b={"command": "touch started; sleep 600", "depends_on": ["a"]})
    up = cli.spawn("up")
    eventually(Path("begun").exists)
    assert cli.json(*how.split())["note"] == "b had yet to start, and will not"
    Path("go").touch()
    assert (up.wait(60), Path("started").exists()) == (1, False)
