import os
import sqlite3
import time
from contextlib import closing

import pytest

from prockeep.findings.briefing import briefing
from prockeep.findings.verdicts.reports import RunReport
from prockeep.maintenance import retention
from prockeep.model import requests
from prockeep.model.events import Started
from prockeep.model.jobs import State
from prockeep.model.lifecycle import Trigger
from prockeep.model.outcomes import Outcome
from prockeep.store.db.connections import used_bytes
from prockeep.store.jobs import facts, journal
from tests.support.commands import refused
from tests.support.hooks import Conversation
from tests.support.processes import eventually, gate, size_on_disk
from tests.support.stores import Store, empty_database, record_command
from tests.support.suites import SUITES

pytestmark = pytest.mark.own_home


def noise(megabytes):
    return f"head -c {megabytes * 750_000} /dev/urandom | base64"


@pytest.mark.exhaustive
def test_o8_a_flood_stays_near_the_cap_and_every_reader_is_told(client, cli, configure, home):
    configure('[retention]\nmax_total_size = "10MB"\n')
    first = client.start(f"echo FIRST; read; {noise(300)}; echo END", until="FIRST")
    job, largest = first.job.id, 0
    client.send(job, "", max_wait=0)
    while client.wait(job, max_wait=0.05, max_chars=1).job.live:
        largest = max(largest, size_on_disk(home))
    assert largest < 25_000_000
    reply = client.wait(job, cursor=first.cursor)
    assert reply.output.endswith("\nEND\n")
    assert reply.dropped_bytes > 280_000_000
    assert client.logs(job, from_line=1, tail=1).output == "FIRST\n"
    assert client.logs(job, cursor=first.cursor).dropped_bytes == reply.dropped_bytes
    found = client.search("^END$", mode="regex")
    assert (found.matches[0].line, found.dropped_bytes) == (1 + -(-300_000_000 // 76) + 1, reply.dropped_bytes)
    assert client.why(job).dropped_bytes == reply.dropped_bytes
    assert "gap" in [event.kind for event in client.events(job).events]
    assert "no longer stored" in cli("logs", job).err
    with pytest.warns(UserWarning, match="no longer stored"):
        list(client.iter_output(job))


@pytest.mark.exhaustive
def test_o9_prune_returns_space_with_a_follower_attached(client, cli, configure, home):
    job = client.start(f"{noise(70)}; echo END; sleep 60", until="^END$").job.id
    follower = cli.spawn("logs", "-f", job)
    assert follower.stdout.read(1)  # and it reads no more
    before = client.daemon().db_bytes
    configure('[retention]\nmax_total_size = "2MB"\n')
    rehearsal = client.prune(dry_run=True)
    assert (rehearsal.trimmed, client.status(job).dropped_bytes) == ([job], 0)
    assert client.prune().freed_bytes >= rehearsal.freed_bytes > 48_000_000
    assert before > 50_000_000 > 4_000_000 > size_on_disk(home)


def test_a_little_output_does_not_apply_the_limits_that_a_dry_run_has_tried(client, configure):
    job = client.run(noise(5)).job.id
    configure('[retention]\nmax_total_size = "2MB"\n')
    assert client.prune(dry_run=True).trimmed == [job]
    client.run("echo more")
    assert client.prune(dry_run=True).trimmed == [job]


def test_the_job_cap_leaves_other_jobs_alone(client, configure):
    configure('[retention]\nmax_job_size = "1MB"\n')
    small, large = client.run("seq 20000"), client.run(f"{noise(10)}; echo END")
    assert (client.status(small.job.id).dropped_bytes, large.dropped_bytes > 8_000_000) == (0, True)


def test_ended_jobs_lose_output_first_and_keep_their_record_and_both_ends(client, configure):
    configure('[retention]\nmax_total_size = "12MB"\n')
    live = client.start(f"{noise(5)}; echo UP; sleep 60", until="^UP$").job.id
    ended = client.run(f"echo HEAD; {noise(5)}; echo TAIL; exit 3").job.id
    client.start(f"{noise(6)}; echo UP; sleep 60", until="^UP$")
    client.prune()
    assert (client.status(live).dropped_bytes, client.status(ended).dropped_bytes > 0) == (0, True)
    assert [match.text for match in client.search("^(HEAD|TAIL)$", ended, mode="regex").matches] == ["HEAD", "TAIL"]
    assert client.status(ended).job.exit_code == 3


@pytest.mark.exhaustive
def test_an_agents_passing_commands_go_before_failures_and_services(client, configure, workspace, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(workspace.parent))
    talk, printing = Conversation(), "head -c 15000 /dev/urandom | base64"
    (workspace / "prockeep.toml").write_text(f'[services.web]\ncommand = "{printing}"\nrestart = "no"\n')
    client.wait(client.up().jobs[0].id)
    client.run(printing)
    talk.tell("SessionStart", source="startup")
    SUITES["unittest"].write(workspace, a="fail")
    (workspace / "print.sh").write_text(f"{printing}; exit $1")
    for command in ("sh print.sh 1", f"{SUITES['unittest'].command} 2>&1 | tail -30"):
        talk.run(command)
    important = [job.id for job in client.history().jobs]
    for _ in range(40):
        talk.run("sh print.sh 0")
    routine = [job.id for job in reversed(client.history(limit=40).jobs)]
    configure('[retention]\nmax_total_size = "400kB"\n')
    client.prune()
    has_lost = [client.status(job).dropped_bytes > 0 for job in (*important, *routine)]
    assert (has_lost[:4], has_lost[4], has_lost[-1]) == ([False] * 4, True, False)
    assert has_lost[4:] == sorted(has_lost[4:], reverse=True)


def sweep(db, total, routine_after=0):
    limits = retention.Limits(total, job=1 << 20, ended_after=0, spooled={}, routine_after=routine_after)
    list(retention.sweep(db, limits, swept := retention.SweepResult(), ()))
    return swept


@pytest.mark.parametrize(
    "history",
    [
        [("make", 2), ("make", 0)],
        [("make", 2), ("make", None), ("make", 0)],
        [("make test", 2), ("make test 2>&1", 0)],
        [("npm test", 1), ("cd /shop && npm test", 0)],
    ],
)
def test_the_records_of_routine_commands_go_first_and_what_was_fixed_stays_fixed(monkeypatch, history):
    db = empty_database()
    for text, code in [("./lint", 1), *history]:
        fix = record_command(db, text, "", code)
    for number in range(700):
        newest = record_command(db, f"./deploy {number}", "")
    monkeypatch.setattr(retention, "_RECORDS_ALLOWANCE", 0)
    removed = sorted(sweep(db, int(0.7 * used_bytes(db))).removed)
    assert (removed, 0 < len(removed) < newest - fix) == (list(range(fix + 1, fix + 1 + len(removed))), True)
    assert [each.id for each in briefing(db, requests.BriefingQuery({}), "/shop").failures] == ["j1"]


def test_the_run_that_fixed_a_hidden_failure_through_another_pipe_is_not_routine(monkeypatch):
    db = empty_database()
    failed = record_command(db, "python x.py 2>&1 | tail", END_OF_TRACEBACK)
    facts.save(db, facts.AttemptId(failed, 1), "hidden_failure", True)
    assert [each.id for each in briefing(db, requests.BriefingQuery({}), "/shop").failures] == ["j1"]
    fix = record_command(db, "python x.py | tail -3", "done\n")
    for number in range(700):
        record_command(db, f"./deploy {number}", "")
    monkeypatch.setattr(retention, "_RECORDS_ALLOWANCE", 0)
    assert min(sweep(db, int(0.7 * used_bytes(db))).removed) == fix + 1
    assert briefing(db, requests.BriefingQuery({}), "/shop").failures == []


def one_byte_less(db):
    return db.execute("SELECT sum(stored_bytes) - 1 FROM logs").fetchone()[0]


def test_output_is_not_routine_before_its_findings_are_stored_and_a_later_pass_makes_it_so():
    def add_pass():
        job = record_command(db, "pytest", "== 2 passed in 0.02s ==\n")
        facts.save_findings(db, facts.AttemptId(job, 1), facts.packed(RunReport().as_json()), has_tests=True)
        return job

    db, failed = empty_database(), "FAILED test_a.py::test_a - assert 1 == 2\n== 1 failed, 1 passed in 0.02s ==\n"
    oldest = record_command(db, "./lint", "error: no\n", 1)
    record_command(db, "pytest -x | tail", failed), record_command(db, "make", "cut off\n", None)
    first_pass = add_pass()
    assert (swept := sweep(db, one_byte_less(db))).trimmed == {oldest}
    add_pass()
    assert sweep(db, one_byte_less(db), swept.last_routine).trimmed == {first_pass}


END_OF_TRACEBACK = '  File "x.py", line 1, in <module>\n    {}["price"]\nKeyError: \'price\'\n'


@pytest.mark.parametrize(
    ("command", "output", "is_routine"),
    [
        ("python x.py 2>&1 | tail", f"Traceback (most recent call last):\n{END_OF_TRACEBACK}", False),
        ("python x.py 2>&1 | tail -3", END_OF_TRACEBACK, False),
        ("python x.py; echo done", f"{END_OF_TRACEBACK}done\n", False),
        ("python x.py | tail", "wrote 3 rows, 0 errors\n", True),
        ("python x.py", f"{END_OF_TRACEBACK}retried, and wrote 3 rows\n", True),
    ],
)
def test_a_failure_that_the_exit_code_hides_is_not_routine(command, output, is_routine):
    db = empty_database()
    oldest, job = record_command(db, "./lint", "error: no\n", 1), record_command(db, command, output)
    record_command(db, "./deploy", "", 1)
    assert sweep(db, one_byte_less(db)).trimmed == {job if is_routine else oldest}


def test_age_counts_from_the_end_and_ids_are_not_used_again(client, configure):
    configure('[retention]\nmax_age = "1s"\n')
    live, leftovers, ended = client.start("sleep 60").job, client.run("sleep 60 &").job, client.run("true").job
    eventually(lambda: [job.id for job in client.history().jobs] == [leftovers.id, live.id])
    client.daemon("stop")
    assert int(client.run("true").job.id[1:]) == int(ended.id[1:]) + 1


@pytest.mark.parametrize("setting", ["max_age = 3", 'max_age = "6M"', "max_total_size = 3"])
@pytest.mark.exhaustive
def test_a_supervisor_that_starts_on_refused_limits_deletes_nothing(client, configure, home, workspace, setting):
    old, flood = client.run("echo old").job.id, client.start(f"{gate()}; {noise(40)}").job.id
    client.daemon("stop")
    with closing(sqlite3.connect(home / "prockeep.db")) as db, db:  # the default age would delete it too
        db.execute("UPDATE jobs SET ended_at = ended_at - 40 * 86400")
    configure(f"[retention]\n{setting}\n")
    (workspace / "go").touch()
    assert client.wait(flood, max_chars=100).job.exit_code == 0  # so much output has to wait for a sweep
    with refused("bad_config", setting.split()[0]):
        client.prune()
    assert (client.logs(old).output, client.status(flood).dropped_bytes) == ("old\n", 0)
    configure("")
    client.prune()
    assert [job.id for job in client.history().jobs] == [flood]


def test_removing_a_job_returns_its_space(client, home):
    client.rm(client.run(noise(20)).job.id)
    eventually(lambda: size_on_disk(home) < 2_000_000)
    assert os.listdir(home / "live") == []


def test_a_long_crash_loop_keeps_few_attempts_and_events():
    store = Store()
    for number in range(2, 5000):
        journal.begin_attempt(store.db, 1, number, number, time.time())
        journal.add_event(store.db, Started(1, number))
        journal.end_attempt(store.db, 1, number, State.EXITED, Outcome(Trigger.EXITED, time.time(), exit_code=1))

    def count(query):
        return store.db.execute(f"SELECT {query}").fetchone()[0]

    assert count("count(*) FROM attempts") == journal.KEPT_ATTEMPTS + 1
    assert count("count(*) FROM events") == journal.KEPT_EVENTS + journal.KEPT_FIRST_EVENTS
    assert count("count(*) FROM events") + count("dropped_events FROM jobs") == 4998


@pytest.mark.exhaustive
def test_output_that_compresses_to_nothing_still_counts(client, configure):
    configure('[retention]\nmax_total_size = "64kB"\n')
    reply = client.run("yes | head -c 4000000")
    client.prune()
    assert client.status(reply.job.id).dropped_bytes > 1_000_000
