import os
import re
import subprocess

import pytest

from tests.support.commands import refused
from tests.support.processes import eventually, gate

GOOD = "2026-01-02 10:00:01 run 3fa9c1d2 in /tmp/tmpa1b2c3\nchecked 12 files in 3.1s\n0 failed\n"
BAD = "2026-01-03 11:30:59 run 77b0e4aa in /tmp/tmpzz9_8x\nusing left-pad\nchecked 130 files in 40ms\n2 failed\n"
CHECK = "cat output; ! grep -q left-pad output"


def git(*words):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit():
    git("add", "-A")
    git("commit", "-m", "change")
    return git("rev-parse", "HEAD")


@pytest.fixture
def check(client, workspace):
    def run(output, **options):
        (workspace / "output").write_text(output)
        return client.run(CHECK, **options).job.id

    return run


def test_it_shows_only_the_new_lines_also_outside_git(client, cli, check):
    check(GOOD)
    good = check(GOOD)
    check(BAD)
    diff = client.diff(bad := check(BAD))
    assert diff.output == "[line 1 omitted]\nusing left-pad\n[line 3 omitted]\n2 failed\n"
    assert (diff.other.job, diff.other.changed_files, diff.new_lines) == (good, None, 2)
    assert (client.diff(good).new_lines, client.diff(good, bad).output.count("0 failed")) == (0, 1)
    client.export("copy.db")
    assert cli("--brief", "--db", "copy.db", "diff", bad).out.partition("\n")[2] == diff.output
    with refused("bad_argument", bad):
        client.diff(bad, bad)


def test_with_no_good_run_it_says_so_and_gives_the_digest(client, cli, check):
    client.run("echo another command")
    header, _, output = cli("--brief", "diff", check(BAD)).out.partition("\n")
    assert ("no earlier good run" in header, "2 failed" in output) == (True, True)


def test_a_name_or_an_earlier_attempt_is_a_good_run_too(client, workspace):
    good = client.run("echo a", name="tests").job.id
    assert client.diff(client.run("echo b; false", name="tests").job.id).other.job == good
    (workspace / "output").write_text(GOOD)
    job = client.run(CHECK).job.id
    (workspace / "output").write_text(BAD)
    client.restart(job)
    client.wait(job)
    diff = client.diff(job)
    assert (diff.other.job, diff.other.attempt, diff.new_lines) == (job, 1, 2)


def test_it_names_the_commits_and_the_files_that_differ(client, brief_mcp, workspace, check):
    git("init")
    for name in ("same", "committed", "edited", "deleted", "dirty in both", "committed later"):
        (workspace / name).write_text(name)
    (workspace / ".gitignore").write_text("output\n")
    first = commit()
    for name in ("dirty in both", "committed later"):
        (workspace / name).write_text("draft")
    good = check(GOOD)
    assert eventually(lambda: client.diff(good, client.run("true").job.id).other.changed_files == [])

    (workspace / "committed").write_text("new")
    git("commit", "-m", "change", "committed", "committed later")
    (workspace / "edited").write_text("new")
    (workspace / "deleted").unlink()
    (workspace / "né w").write_text("new")
    other = client.diff(bad := check(BAD)).other
    assert (other.commit, other.commit_now) == (first, git("rev-parse", "HEAD"))
    assert other.changed_files == ["committed", "deleted", "edited", "né w"]
    header = brief_mcp.text("wait", job=bad).partition("\n")[0]
    assert header.endswith(f"last passed as {good}, 4 files changed since: committed, deleted, edited, né w")
    text = brief_mcp.text("read", job=bad, diff=True)
    assert re.search(rf"commit {first[:8]} then, \w+ now\n\[4 files changed: committed, deleted, edited, né w\]", text)


def test_a_slow_git_delays_no_run(client, workspace, tmp_path):
    git("init")
    (tmp_path / "git").write_text(f"#!/bin/sh\ncd {workspace}; touch asked; {gate()}\n")
    (tmp_path / "git").chmod(0o755)
    jobs = [client.run("true", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).job for _ in range(3)]
    assert [job.exit_code for job in jobs] == [0, 0, 0]
    eventually((workspace / "asked").exists)
    (workspace / "go").touch()
    eventually(lambda: client.diff(jobs[0].id, jobs[2].id).other.changed_files == [])  # a second call of git has ended


def test_many_untracked_files_hide_no_change_or_else_the_count_says_so(client, cli, workspace, check):
    git("init")
    (workspace / "output").touch()
    commit()
    (workspace / "many").mkdir()
    for number in range(400):
        (workspace / "many" / str(number)).touch()
    good = check("")
    assert eventually(lambda: client.diff(good, client.run("true").job.id).other.changed_files == [])
    assert client.diff(check(BAD)).other.changed_files == ["output"]
    for path in (workspace / "many").iterdir():
        path.rename(workspace / path.name)
    assert "[at least 30" in cli("--brief", "diff", check(BAD)).out
