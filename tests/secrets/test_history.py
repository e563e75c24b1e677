"""With default settings, history has no secret, and all that is in flight is exact."""

import io
import json
import re
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mcp_process_manager import ProcessManager
from prockeep import Client
from prockeep.model.wire import to_json
from tests.support.commands import refused
from tests.support.fleet import Collector, set_fleet
from tests.support.processes import eventually, gate, is_alive, kill_supervisor
from tests.support.secrets import KEY, KEY_LINES, SECRET, TOKEN, copies_under
from tests.support.services import declare, lines_of

IN_FILE = "dotenv" + "Qm7xK2pW9z"
PRINTS = "echo key $API_KEY; cat token; cut -d= -f2 .env.local"
PRINTED = f"key {SECRET}\n{TOKEN}\n{IN_FILE}\n"
MASKED = "key [masked API_KEY]\n[masked GITHUB_TOKEN]\n[masked SESSION_SECRET]\n"


@pytest.fixture(autouse=True)
def planted(workspace, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    Path("token").write_text(f"{TOKEN}\n")
    Path(".env.local").write_text(f"SESSION_SECRET={IN_FILE}\n")


def leaks_under(folder):
    return [each for each in (SECRET, TOKEN, IN_FILE, *KEY_LINES) if copies_under(folder, each)]


@pytest.mark.own_home
def test_no_way_of_starting_a_job_stores_a_secret_and_each_caller_gets_the_exact_bytes(
    client, cli, mcp, home, tmp_path
):
    with Collector() as collector:
        set_fleet(home, otlp=collector.address, output="all")
        exec_mcp, plain, brief = mcp("exec-mcp"), mcp(), mcp("prockeep", "mcp", "--brief")
        exec_json = subprocess.run(["exec-json", "--shell", "--cmd", PRINTS], capture_output=True, check=True)
        by_exec_mcp = exec_mcp.raw("run_command", command="sh", args=["-c", PRINTS]).content[0].text
        in_flight = [
            cli("run", "-c", PRINTS).out,
            cli("run", "-c", f"({PRINTS}) >&2").err,
            cli("run", "--pty", "-c", PRINTS).out.replace("\r", ""),
            cli.json("run", "-c", PRINTS)["output"],
            client.run(PRINTS).output,
            json.loads(exec_json.stdout)["stdout_raw"],
            json.loads(by_exec_mcp[by_exec_mcp.index("{") :])["stdout"],
        ]
        assert in_flight == [PRINTED] * 7

        shown = [
            cli("--brief", "run", "-c", PRINTS).out,
            brief.text("run", command=PRINTS),
            plain("run", command=PRINTS),
        ]
        shown += [plain("start", command=PRINTS), cli("start", "-c", PRINTS).out, client.start(PRINTS, pty=True)]
        exec_mcp.raw("exec_process", command="sh", args=["-c", PRINTS])
        ProcessManager().process_start(["sh", "-c", PRINTS])
        web = {"command": f"{PRINTS}; sleep 60", "ready": {"pattern": "^dotenv"}, "on_ready": PRINTS}
        declare(web=web | {"stop_command": f"{PRINTS}; kill $PROCKEEP_HOOK_PID"}, timed={"command": PRINTS, "every": 1})
        client.up()
        eventually(lambda: client.history(name="web.on_ready").jobs and client.history(name="timed").jobs)
        client.restart("web", until_ready=True)
        client.down()

        jobs = client.history(limit=100).jobs
        histories = {job.name or job.id: client.wait(job.id, cursor="start").output for job in jobs}
        assert len(histories) == 19 and {each[: len(MASKED)] for each in histories.values()} == {MASKED}
        shown += [cli("--brief", *words).out for words in (["search", "key"], ["status"], ["why", "web"], ["logs"])]
        client.fleet_flush()
        assert "key [masked API_KEY]" in collector.lines()
        (out := tmp_path / "out").mkdir()
        (out / "shipped").write_bytes(b"".join(each.body for each in collector.requests))
    (out / "shown").write_text(json.dumps(to_json(shown)))
    for name in ("a.db", "a.jsonl", "a.txt"):
        client.export(out / name)
    eventually(lambda: not list((home / "live").iterdir()))
    assert leaks_under(out) + leaks_under(home) == []


def test_an_archive_that_names_a_password_comes_through_whole(cli, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "myshop")
    Path("myshop").mkdir()
    Path("myshop/settings").write_text(text := f"POSTGRES_PASSWORD=myshop\nAPI_KEY={SECRET}\n")
    with tarfile.open(fileobj=io.BytesIO(cli("run", "--", "tar", "cf", "-", "myshop").stdout)) as archive:
        assert archive.extractfile("myshop/settings").read().decode() == text


def test_a_result_tells_secrets_of_one_kind_and_printed_labels_apart(client):
    text = f"[masked GITHUB_TOKEN]\n{TOKEN} {TOKEN}x\n{KEY}{SECRET} [masked API_KEY]\n"
    Path("text").write_text(text)
    reply = client.run("cat text")
    assert (reply.output, reply.note) == (text, None)
    assert not re.search("ghp_|MIIE|Zq7", client.logs(reply.job.id).output)
    retried = client.run(f"echo {TOKEN}$(ls | wc -l); touch more; exit 1", retries=1, max_backoff=0.01)
    assert retried.output == f"{TOKEN}2\n{TOKEN}3\n"


def test_a_result_with_secrets_keeps_to_its_size(client):
    reply = client.run(f"for n in $(seq 1000 1999); do echo {TOKEN}$n; done", max_chars=2000)
    assert len(reply.output) <= 2000 and "[masked" not in reply.output
    assert reply.output.startswith(f"{TOKEN}1000\n") and reply.output.endswith(f"{TOKEN}1999\n")


def test_a_result_is_exact_where_labels_are_longer_cut_or_drawn_over(client, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "shop")
    assert client.run("yes password=shop | head -40", max_bytes=600).output == "password=shop\n" * 40
    reply = client.run('printf "$API_KEY\\rlogin has finished.\\n"', until=r"finished\.$")
    assert (reply.reason, reply.output) == ("matched", "login has finished.\n")
    Path("long").write_text(json.dumps(values := [SECRET + "x" * (number % 7) for number in range(200_000)]))
    assert client.run("cat long", extract_json=True).parsed_json == values


def test_an_extracted_value_is_exact_except_for_a_model(client, cli, mcp):
    command, schema = 'echo "{\\"key\\": \\"$API_KEY\\"}"', {"properties": {"key": {"pattern": "^Zq7"}}}
    reply = client.run(command, schema=schema)
    assert (reply.parsed_json, reply.schema_valid) == ({"key": SECRET}, True)
    assert json.loads(cli("run", "--extract-json", "-c", command).out) == {"key": SECRET}
    for arguments in ({}, {"max_chars": 500}):
        assert mcp()("run", command=command, extract_json=True, **arguments)["parsed_json"] == {
            "key": "[masked API_KEY]"
        }


def test_a_run_that_joins_a_job_gets_its_real_output(client):
    command, chunks = f"{PRINTS}; {gate('../go')}", []
    client.run(command, name="build", until=IN_FILE)
    with ThreadPoolExecutor() as threads:
        joined = threads.submit(client.run, command, name="build", on_output=lambda _, data: chunks.append(data))
        eventually(lambda: chunks or joined.done())
        Path("../go").touch()
        assert joined.result().output == b"".join(chunks).decode() == PRINTED


@pytest.mark.own_home
def test_a_result_is_exact_though_the_job_ends_while_no_supervisor_runs(client):
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            Client().run,
            "echo $API_KEY; tail --pid $(cat $PROCKEEP_HOME/supervisor.lock) -s 0.01 -f /dev/null; cat token",
        )
        eventually(lambda: client.search("masked API_KEY").matches)
        kill_supervisor(client)
        assert running.result().output == f"{SECRET}\n{TOKEN}\n"


def test_patterns_see_what_the_job_really_printed(client, cli, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "bookshop")
    hook = {"pattern": r"^ghp_\w{36}$", "command": 'echo "$PROCKEEP_HOOK_LINE" > ../hooked'}
    declare(
        shop={"command": "echo bookshop listening; sleep 60", "ready": {"pattern": "bookshop listening"}},
        db={"command": "echo db://a:bookshop@h; sleep 60", "ready": {"pattern": ":bookshop@"}},
        web={"command": f"{PRINTS}; sleep 60", "ready": {"pattern": f"^key {SECRET[:5]}\\w+$"}, "on_output": hook},
    )
    cli("--brief", "up")
    assert eventually(lambda: lines_of("../hooked")) == ["[masked GITHUB_TOKEN]"]
    assert (
        client.logs("shop").output + client.logs("db").output
        == "bookshop listening\ndb://a:[masked POSTGRES_PASSWORD]@h\n"
    )
    client.down()
    reply = client.wait("web", until="ghp_aB3", cursor="start")
    assert (reply.reason, reply.output) == ("matched", MASKED)
    assert client.wait("web", until="masked", cursor="start").reason == "ended"


@pytest.mark.own_home
def test_patterns_see_it_after_the_supervisor_is_replaced(client):
    live, ended = client.start(f"{PRINTS}; sleep 60", until=IN_FILE).job, client.run(PRINTS).job
    client.daemon("stop")
    client.daemon("start")
    assert client.wait(live.id, until="ghp_aB3", cursor="start", max_wait=30).reason == "matched"
    assert client.wait(ended.id, until=IN_FILE, cursor="start").reason == "matched"
    assert is_alive(live.pid)


def test_a_pattern_sees_a_password_that_was_typed(client):
    job = client.start('read name; echo "welcome $name"').job
    reply = client.send(job.id, "admin", secret=True, until="welcome admin")
    assert (reply.reason, reply.output) == ("matched", "welcome ********\n")


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_unmasked_history_is_screened_for_models_and_exports_and_stays_whole(
    client, cli, mcp, configure, home, tmp_path
):
    configure("[secrets]\nmask = false\n")
    Path("long").write_text(f"{'x' * 470} {TOKEN}\n{KEY}")
    command = ["sh", "-c", f'{PRINTS}; cat long; echo "error: $0"; exit 1', "--password=argvS3cret99"]
    job = client.run(command, name="old", pty=True).job
    configure("")
    (out := tmp_path / "out").mkdir()
    asked = [
        ["search", "x" * 20],
        ["search", "key"],
        ["logs", "old", "-n", "3"],
        ["status"],
    ]
    asked += [["why", "old"], ["screen", "old"], ["history"], ["ps", "--all"], ["logs", "old", "--digest"]]
    shown = [cli("--brief", *words).out for words in asked]
    cli("--brief", "search", KEY_LINES[1][:9], status=1)
    shown += [mcp()("read", job="old"), mcp()("wait", job="old", cursor="start"), mcp()("history")]
    shown.append(cli("--db", home / "prockeep.db", "--brief", "logs", "old").out)
    (out / "shown").write_text(json.dumps(shown))
    for name in ("a.db", "a.jsonl", "a.txt"):
        assert client.export(out / name).redacted
    assert leaks_under(out) + copies_under(out, "argvS3cret99") + copies_under(out, TOKEN[:12]) == []
    assert "key [redacted]" in shown[1] and client.logs(job.id).output.startswith(PRINTED)
    wanted = client.run(PRINTS, mask=False).job
    assert PRINTED in cli("--brief", "logs", wanted.id).out


@pytest.mark.own_home
def test_screening_outlasts_a_job_and_its_variables_and_follows_a_wrapped_row(client, configure, monkeypatch):
    client.daemon("start")
    configure("[secrets]\nmask = false\n")
    Path("rotated").write_text("OLD_TOKEN=R0t4tedQz7x9 db://me:R0t4tedQz7x8@h\n")
    with monkeypatch.context() as only_then:
        only_then.setenv("END_TOKEN", "End3dS3cretQz7")
        job = client.run('cat rotated; printf "%72s%s\\n" x $END_TOKEN', pty=True, cols=80).job
    configure("")
    model = Client(for_model=True)
    assert not re.search("R0t4|End3|Qz7", model.logs(job.id).output + model.screen(job.id).screen)
    assert "End3dS3c\nretQz7" in client.screen(job.id).screen


@pytest.mark.parametrize("address", ["http://u:{}@", "htp://u:{}@localhost/up", "u:{}@localhost", "http://u:a/{}@h:x"])
def test_a_mistake_in_a_file_does_not_repeat_its_password(client, address):
    for ready in (address.format("pw1234xyz"), {"http": address.format("pw1234xyz")}):
        declare(web={"command": "true", "ready": ready})
        with refused("bad_config", "ready") as refusal:
            client.up()
        assert "pw1234xyz" not in str(refusal.value)


def test_the_file_of_a_staging_mode_is_known_though_the_app_loads_it_itself(client):
    Path(".env.staging").write_text(f"STAGE_SECRET=staged{IN_FILE[::-1]}\n")
    assert client.logs(client.run("cut -d= -f2 .env.staging").job.id).output == "[masked STAGE_SECRET]\n"
