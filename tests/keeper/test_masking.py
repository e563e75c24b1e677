import json
import os
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.keeper.pump import OutputPump
from prockeep.keeper.spool import RecordKind, SpoolWriter
from prockeep.model.wire import to_json
from prockeep.secrets.discovery import finder_for
from tests.support.commands import PYTHON, refused
from tests.support.processes import eventually, files_holding, gate
from tests.support.secrets import SECRET, TOKEN, copies_under
from tests.support.services import by_name, declare

IN_HALVES = f"""
import fcntl, os, sys, termios
secret = os.environ["API_KEY"].encode()
for descriptor in (1, 2):
    os.write(descriptor, b"a " + secret[:9])
    while not os.isatty(descriptor) and fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)) != bytes(4):
        pass
    os.write(descriptor, secret[9:] + b" b\\n")
print({TOKEN[:20]!r} + {TOKEN[20:]!r}[:], end="")
"""


@pytest.mark.parametrize("pty", [False, True])
def test_a_secret_that_reads_split_is_masked(client, monkeypatch, pty):
    monkeypatch.setenv("API_KEY", SECRET)
    reply = client.run([PYTHON, "-c", IN_HALVES], pty=pty)
    assert sorted(client.logs(reply.job.id).output.splitlines()) == [
        "[masked GITHUB_TOKEN]",
        *["a [masked API_KEY] b"] * 2,
    ]


def test_secrets_come_from_env_and_env_files_and_ordinary_values_stay(client):
    Path(".env").write_text("DB=postgres://app:pw-from-file1@db/app\nSECRET_KEY=development\nAUTH=true\n")
    options = {"env": {"A_TOKEN": SECRET, "PORT": 3000}, "env_file": ".env"}
    command = "echo $A_TOKEN $DB $SECRET_KEY $AUTH $PORT"
    expected = "[masked A_TOKEN] postgres://app:[masked DB]@db/app development true 3000\n"
    assert client.logs(client.run(command, **options).job.id).output == expected
    assert SECRET in client.logs(client.run(command, mask=False, **options).job.id).output


@pytest.mark.own_home
def test_nothing_reaches_the_disk_while_no_supervisor_runs(client, home):
    Path("token").write_text(TOKEN)
    job = client.start(f"{gate()}; cat token; echo ' printed'; {gate('end')}", mask=True).job
    client.daemon("stop")
    Path("go").touch()
    assert eventually(lambda: files_holding(home / "live", "[masked GITHUB_TOKEN] printed"))
    assert copies_under(home, TOKEN) == []
    Path("end").touch()
    assert client.wait(job.id).output == "[masked GITHUB_TOKEN] printed\n"


@pytest.mark.parametrize("pty", [False, True])
def test_a_prompt_that_ends_like_the_start_of_a_secret_is_shown(client, pty):
    options = {"env": {"A_TOKEN": SECRET}, "mask": True, "pty": pty}
    for prompt in ("Go on? y/n", "Name: Zq7vX4"):
        script = f"printf '{prompt}'; read a; echo \" got $a\""
        reply = client.start(script, until=prompt.replace("?", "."), max_wait=30, **options)
        assert (reply.reason, reply.output) == ("matched", prompt)
        client.send(reply.job.id, "yes")
        assert client.wait(reply.job.id, cursor="start").output.endswith(" got yes\n")


def test_the_echo_of_a_key_is_never_held(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, theirs = os.openpty()
    spool = SpoolWriter(1 << 20, lambda: None, lambda: None)
    pump = OutputPump({ours: RecordKind.STDOUT}, spool, 4096, finder_for([]))
    for key in (b"n", b"p", b"m", b"_", b"c"):
        pump.expect_echo(key)
        os.write(theirs, key)
        assert (pump.pump(ours), pump.release_at) == (1, None)
    os.write(theirs, b"printed")
    assert pump.pump(ours) and pump.release_at
    os.close(ours), os.close(theirs)


def test_a_typed_secret_is_masked_beside_the_others(client):
    job = client.start('read a; echo "$a $A_TOKEN"', env={"A_TOKEN": SECRET}, mask=True).job
    client.send(job.id, "pin", secret=True)
    assert client.wait(job.id, cursor="start").output == "******** [masked A_TOKEN]\n"


def test_the_brief_form_masks_unless_told_not_to(cli, brief_mcp, monkeypatch, workspace):
    Path("token").write_text(TOKEN)
    assert "[masked GITHUB_TOKEN]" in cli("--brief", "run", "cat", "token").out
    assert TOKEN in cli("--brief", "run", "--no-mask", "cat", "token").out
    assert cli("run", "cat", "token").out == TOKEN
    assert cli("run", "--name", "a", "--mask", "cat", "token").out == TOKEN
    assert cli("logs", "a").out.strip() == "[masked GITHUB_TOKEN]"
    assert "[masked GITHUB_TOKEN]" in brief_mcp.text("run", command="cat token")
    assert TOKEN in brief_mcp.text("run", command="cat token", mask=False)


@pytest.mark.own_home
def test_the_settings_turn_masking_off_unless_a_job_asks_for_it(client, cli, configure, monkeypatch):
    configure("[secrets]\nmask = false\n")
    monkeypatch.setenv("A_TOKEN", SECRET)
    assert SECRET in cli("--brief", "run", "-c", "echo $A_TOKEN").out
    assert SECRET not in cli("--brief", "run", "--mask", "-c", "echo $A_TOKEN").out
    assert "secrets are stored" in next(each.detail for each in client.doctor().checks if each.check == "masking")


@pytest.mark.own_home
@pytest.mark.parametrize("where", ["settings", "service"])
def test_a_restart_is_masked_once_masking_is_turned_on(client, configure, monkeypatch, where):
    monkeypatch.setenv("A_TOKEN", SECRET)
    web = {"command": "echo $A_TOKEN up; sleep 60", "ready": {"pattern": "up"}}
    configure("[secrets]\nmask = false\n" if where == "settings" else "")
    declare(web=web if where == "settings" else web | {"mask": False})
    job = by_name(client.up())["web"]
    configure("[secrets]\nmask = true\n")
    declare(web=web if where == "settings" else web | {"mask": True})
    assert client.restart("web", until="up").output == "[masked A_TOKEN] up\n"
    assert client.logs(job.id).output == f"{SECRET} up\n[masked A_TOKEN] up\n"
    assert SECRET not in Client(for_model=True).logs(job.id).output


def test_what_a_failed_check_says_is_masked(client):
    ready = {"command": "echo $A_TOKEN >&2; exit 1", "timeout": 1}
    declare(web={"command": "sleep 60", "env": {"A_TOKEN": SECRET}, "mask": True, "ready": ready})
    with refused("not_ready", "[masked A_TOKEN]"):
        client.up()


def test_a_command_line_is_masked_wherever_it_is_shown_and_runs_as_given(client, reader, tmp_path):
    command = ["sh", "-c", f'echo "$1" > given; echo "$1"; {gate()}; exit 1', "sh", f"--password={SECRET}", TOKEN]
    options = {"mask": True, "name": "deploy", "stop_command": f"echo {TOKEN}"}
    job = client.start(command, until="password", **options).job
    assert job.command[-2:] == ["--password=[masked PASSWORD]", "[masked GITHUB_TOKEN]"]
    assert client.start(command, **options).reason == "reused"
    with refused("name_in_use", "[masked PASSWORD]"):
        client.start("true", name="deploy")
    shown = [client.status(job.id), client.ps(), client.status()]
    assert job.command in [each.command for each in shown[0].processes]
    Path("go").touch()
    shown += [client.wait(job.id), client.why(job.id), client.history(), reader.ps()]
    Path("given").unlink()
    client.wait(client.restart(job.id).job.id)
    assert Path("given").read_text() == f"--password={SECRET}\n"
    (tmp_path / "out").mkdir()
    for name in ("a.db", "a.jsonl", "a.txt"):
        client.export(tmp_path / "out" / name)
    (tmp_path / "out/shown").write_text(json.dumps(to_json(shown)))
    assert copies_under(tmp_path / "out", SECRET) + copies_under(tmp_path / "out", TOKEN) == []
    assert Client(db=tmp_path / "out/a.db").job(job.id).command == job.command
