import re
from concurrent.futures import ThreadPoolExecutor

from tests.support.commands import refused
from tests.support.processes import eventually, gate


def brief(result):
    return result.reason, [(each.reason, each.output) for each in result.replies]


def test_each_rule_gives_the_output_of_the_jobs_that_ended_the_wait(client, reader, workspace):
    jobs = [client.start(f"echo {name}; {gate(name)}; exit {name == 'b':d}").job.id for name in "abc"]
    waiting = ("pending", "")
    assert brief(reader.wait(jobs, max_wait=0)) == ("deadline", [waiting] * 3)
    (workspace / "a").touch()
    assert brief(client.wait(jobs)) == ("ended", [("ended", "a\n"), waiting, waiting])
    assert client.wait(jobs, return_when="first_failure", max_wait=0).reason == "deadline"
    (workspace / "b").touch()
    assert brief(reader.wait(jobs, return_when="first_failure")) == (
        "ended",
        [("ended", ""), ("ended", "b\n"), waiting],
    )
    (workspace / "c").touch()
    assert brief(reader.wait(jobs, return_when="all")) == ("ended", [("ended", "a\n"), ("ended", ""), ("ended", "c\n")])
    assert reader.ps().notices == []


def test_a_condition_holds_for_each_job(client):
    jobs = [client.start(f"echo {word}; sleep 600").job.id for word in ("up", "down")]
    assert brief(client.wait(jobs, until="up")) == ("matched", [("matched", "up\n"), ("pending", "")])
    assert client.wait(jobs, until="up", return_when="all", max_wait=0).reason == "deadline"


def test_the_jobs_share_the_budget(client):
    jobs = [client.start(command).job.id for command in ("seq 9999", "echo short", "seq 9999")]
    sizes = [len(each.output) for each in client.wait(jobs, return_when="all", max_chars=3000).replies]
    assert (sizes[1], 2700 < sum(sizes) <= 3000, min(sizes[::2]) > 1300) == (6, True, True)


def test_on_the_cli_and_over_mcp(cli, client, brief_mcp):
    client.start("echo fine", name="lint")
    client.start("echo 'error: no'; exit 3", name="tests")
    done = cli("wait", "lint", "tests", "--return-when", "all", status=3)
    assert done.out == "lint | fine\ntests | error: no\n"
    assert list(cli.json("wait", "lint", "tests", "--return-when", "all", status=3)) == ["reason", "replies"]
    reply = brief_mcp.text("wait", jobs=["lint", "tests"], return_when="first_failure")
    assert re.fullmatch(r"j\d+ lint: exited 0 .*; j\d+ tests: exited 3 .*\n\[j\d+ tests\]\nerror: no\n", reply)


def test_mistakes_are_refused_before_the_wait(client):
    job = client.start("sleep 600")
    with refused("not_found", "nope"):
        client.wait([job.job.id, "nope"])
    with refused("bad_argument", "return_when"):
        client.wait(job.job.id, return_when="any")
    with refused("bad_argument", "cursor"):
        client.wait([job.job.id, job.job.id], cursor=job.cursor)
    with refused("bad_argument", "which jobs"):
        client.wait()
    client.stop(all=True)
    with refused("not_running", "no service"):
        client.wait(idle=1)


def test_a_job_that_is_removed_meanwhile_is_still_covered(client, workspace):
    first, second = (client.start(command).job.id for command in ("read x", gate()))
    with ThreadPoolExecutor() as threads:
        # The supervisor takes calls in order, so the wait has begun once a later call is answered.
        waiting = threads.submit(client.wait, [first, second], return_when="all")
        eventually(lambda: client._session.supervisor._open)
        client.run(["true"])
        client.send(first, "", until="never")
        client.rm(first)
        (workspace / "go").touch()
        gone, other = waiting.result().replies
    assert (gone.job.exit_code, "removed" in gone.note, other.job.exit_code) == (0, True, 0)
